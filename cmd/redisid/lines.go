package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/redisid/redisid"
)

var errNotText = fmt.Errorf("%w input: it is not text, but a workbook, an archive or UTF-16 with no BOM: save it as CSV, in UTF-8", redisid.ErrInvalid)

// eachLine calls f with each line of r, ended by LF, CRLF or CR. It stops at the first that f refuses.
func eachLine(r io.Reader, f func(number int, line string) error) error {
	blocks := bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(r, 64<<10), unicode.BOMOverride(transform.Nop)))
	blocks.Split(scanWholeLines)
	number := 1
	for blocks.Scan() {
		for line := range strings.Lines(blocks.Text()) {
			if line[len(line)-1] == '\n' {
				line = strings.TrimRight(line[:len(line)-1], "\r") // Windows doubles the CR of a CRLF written as text
			} else {
				line = strings.TrimSuffix(line, "\r")
			}
			for line := range strings.SplitSeq(line, "\r") {
				if err := f(number, line); err != nil {
					return err
				}
				number++
			}
		}
	}
	if err := blocks.Err(); errors.Is(err, errNotText) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w input at line %d: %w: give one value to a line", redisid.ErrInvalid, number, err)
	}
	return nil
}

// scanWholeLines takes all the lines that have arrived, which saves an allocation for each.
func scanWholeLines(data []byte, atEOF bool) (int, []byte, error) {
	if bytes.IndexByte(data, 0) >= 0 {
		return 0, nil, errNotText
	}
	end := len(data)
	if !atEOF {
		end = bytes.LastIndexAny(bytes.TrimRight(data, "\r"), "\r\n") + 1 // a last CR's LF may be yet to come
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// bare removes the spaces, quotes, borders and empty cells that surround a value.
func bare(value string) string {
	plain := func(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' }
	if value != "" && plain(value[0]) && plain(value[len(value)-1]) { // as most are, and Trim is slow
		return value
	}
	return strings.Trim(value, " \t\r\n\"'=,;|│║‘’“”\u00a0\u202f\u3000\u200b\ufeff\x1a")
}
