//go:build !linux

package redistest

import "os/exec"

func dieWithParent(*exec.Cmd) {}
