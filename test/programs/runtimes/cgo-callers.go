// Spends its time in C or, given an argument, in a leaf that only main.main calls.
package main

/*
// Each multiplication waits for the one before, so no processor gets through these in a few samples.
static volatile unsigned long sink;
__attribute__((noinline)) static void field_mul(long n) { for (long i = 0; i < n; i++) sink = sink * sink + i; }
__attribute__((noinline)) long ec_op(long n) { field_mul(n); return sink; }
__attribute__((noinline)) long checksum(long n) { for (long i = 0; i < n; i++) sink = sink * sink ^ i; return sink; }
*/
import "C"
import "os"

var total int

//go:noinline
func sign() { total += int(C.ec_op(5e7)) }

//go:noinline
func verify() { total += int(C.checksum(5e7)) }

//go:noinline
func spin() {
	for step := 0; step < 1e8; step++ {
		total += step
	}
}

func main() {
	if len(os.Args) > 1 {
		spin()
		return
	}
	sign()
	verify()
}
