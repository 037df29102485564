package webhook_test

import (
	"encoding/json"
	"encoding/xml"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/justonce/justonce"
	"github.com/justonce/justonce/protocol/webhook"
	"github.com/justonce/justonce/protocol/xmlbody"
	"github.com/justonce/justonce/store/memstore"
)

func inJSON(text string) string {
	quoted, _ := json.Marshal(text) // any string can be
	return string(quoted)
}

func inXML(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder takes everything
	return escaped.String()
}

var providers = []struct {
	*webhook.Provider
	mediaType, success string
	body               func(id, rest string) string
}{
	{webhook.Stripe, "application/json", "", func(id, rest string) string { return `{"data":{"id":` + inJSON(rest) + `},"id":` + inJSON(id) + `}` }},
	{webhook.Alipay, "application/x-www-form-urlencoded", "success", func(id, rest string) string {
		return url.Values{"body": {rest}, "notify_id": {id}, "sign": {"s"}}.Encode()
	}},
	{webhook.WeChatPay, "text/xml", "<xml><return_code>SUCCESS</return_code></xml>", func(id, rest string) string {
		return "<xml><attach>" + inXML(rest) + "</attach><sign>s</sign><transaction_id>" + inXML(id) + "</transaction_id></xml>"
	}},
}

// isID leaves out what no provider would send, and what XML cannot carry.
func isID(text string) bool {
	return text != "" && text == strings.TrimSpace(text) && utf8.ValidString(text) && !strings.ContainsRune(inXML(text), utf8.RuneError)
}

func FuzzEachEventRunsOnceWhateverElseItsDeliveriesSay(f *testing.F) {
	f.Add("evt_1", "evt_2", `","id":"evt_2`)
	f.Add(`"a"`, "a", "</attach><transaction_id>a")
	f.Add("a", "A", "&notify_id=A")
	f.Add("a", "a (unsigned)", "\xff")
	f.Add(strings.Repeat("a", 256), "é", "")
	f.Fuzz(func(t *testing.T, id, otherID, rest string) {
		if !isID(id) || !isID(otherID) || id == otherID {
			return
		}
		for _, p := range providers {
			guard, err := justonce.New(justonce.Config{Store: memstore.New(memstore.Options{}), Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				t.Fatal(err)
			}
			runs := 0
			handler := guard.With(justonce.Policy{Webhook: p.Provider, XML: xmlbody.Parser}).Protect(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				runs++
				_, _ = w.Write([]byte(p.success))
			}))
			for i, delivery := range [][2]string{{id, ""}, {id, rest}, {otherID, rest}, {otherID, id}} {
				r, w := httptest.NewRequest(http.MethodPost, "/hook", strings.NewReader(p.body(delivery[0], delivery[1]))), httptest.NewRecorder()
				r.Header.Set("Content-Type", p.mediaType)
				r.Header.Set("Stripe-Signature", "s")
				if handler.ServeHTTP(w, r); w.Header().Get("Justonce-Error") == "key_invalid" && len(delivery[0]) > 255 {
					break
				}
				if w.Code != http.StatusOK || runs != i/2+1 {
					t.Fatalf("%s: delivery %d got %d %s, after %d runs", p.Name, i, w.Code, w.Body, runs)
				}
			}
		}
	})
}
