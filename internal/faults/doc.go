// Package faults holds only tests: the fault suite, and the proof that each guard
// in the scripts is needed. They use redisid as any program would.
package faults
