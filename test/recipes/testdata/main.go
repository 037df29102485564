// This program serves the page's Fiber recipe in front of an app. Its arguments are
// the address to listen on and the app's URL. The test adds the recipe's package.
package main

import (
	"errors"
	"log"
	"net/http/httputil"
	"net/url"
	"os"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/adaptor"

	"github.com/justonce/justonce"
	"github.com/justonce/justonce/store/memstore"
	fiberrecipe "github.com/justonce/justonce/test/recipes/testdata/fiber"
)

func main() {
	addr, upstream := os.Args[1], os.Args[2]
	guard, err := justonce.New(justonce.Config{Store: memstore.New(memstore.Options{})})
	if err != nil {
		log.Fatal(err)
	}
	target, _ := url.Parse(upstream)
	work := httputil.NewSingleHostReverseProxy(target)
	app := fiber.New()
	app.Use(func(c fiber.Ctx) error {
		c.Locals("user", c.Get("Signed-In-As"))
		return c.Next()
	})
	app.Use(fiberrecipe.Idempotency(guard))
	app.Post("/orders", func(c fiber.Ctx) error {
		switch c.Get("Return") {
		case "400":
			return fiber.ErrBadRequest
		case "not done":
			return justonce.NotDone(errors.New("out of stock"))
		case "error":
			return errors.New("the database went away")
		}
		return adaptor.HTTPHandler(work)(c)
	})
	log.Fatal(app.Listen(addr))
}
