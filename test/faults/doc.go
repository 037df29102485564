// Package faults runs three proxies and two shops that use the library on each shared store. It breaks them, the store
// and the app while clients retry, and checks that nothing ran twice, no answer was lost and none went to another caller.
//
// The seed fixes the order of the faults and what each client sends; the timing is the machine's.
// scripts/soak makes the long run.
package faults
