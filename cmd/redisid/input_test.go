package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/redisid/redisid/internal/redistest"
)

const (
	anID      = "678064255299223553"
	inspected = anID + "\t2027-01-02T05:55:37Z\t1\n"
	aKey      = "000102030405060708090a0b0c0d0e0f"
	aToken    = "sww8c2mc2t3h7080n2azwmabyc" // of anID
)

// readers are the commands that read a column, each with a value and its answer.
var readers = []struct{ command, value, answer string }{
	{"inspect", anID, inspected},
	{"token encode order", anID, aToken + "\n"},
	{"token decode order", aToken, anID + "\n"},
	{"number encode order --digits 11", "41872", "34755040800\n"},
	{"number decode order --digits 11", "34755040800", "41872\n"},
}

// skipping is succeed for input that may have a header.
func skipping(t *testing.T, input, args string) string {
	t.Helper()
	out, errOut, code := execute(input, args)
	require.Regexp(t, `^(redisid: line \d+, ".+", was skipped as a header\n)*$`, errOut)
	require.Zero(t, code)
	return out
}

func refuse(t *testing.T, input, args string) (errOut string) {
	t.Helper()
	_, errOut, code := execute(input, args)
	assert.Equal(t, exitBadInput, code, "%s of %q", args, input)
	return errOut
}

func TestInspectReadsWhatPeopleSave(t *testing.T) {
	t.Parallel()
	assert.Equal(t, inspected+inspected, succeed(t, "", "inspect "+anID+` "`+anID+`",`))
	assert.JSONEq(t, `{"id":"`+anID+`","time":"2027-01-02T05:55:37Z","sequence":1}`, succeed(t, anID, "inspect --json"))
	assert.Equal(t, "1\t2022-01-01T00:00:00Z\t1\n"+inspected, succeed(t, "1\n"+anID, "inspect"))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(anID + "\r\n" + anID + "\r\n")
	require.NoError(t, err)
	for _, input := range []string{
		"ID\nID", "\ufeffID\r\nID\r\n\r\n \r\n", "ID\rID\r\r", "ID\r\r\nID\r\r\n", `"ID"` + "\n  'ID' \t\n", `="ID",,` + "\n'ID;\n,,\n", utf16,
	} {
		assert.Equal(t, inspected+inspected, succeed(t, strings.ReplaceAll(input, "ID", anID), "inspect"), "%q", input)
	}

	for line, says := range map[string]string{
		"6.78E+17": "a spreadsheet has rounded it", "6,78064e17": "a spreadsheet has rounded it",
		"678,064,255": "thousands separators", anID + " " + anID: "one value to a line", strings.Repeat("9", 70_000): "one value to a line",
	} {
		var out, errOut strings.Builder
		assert.Equal(t, exitBadInput, run([]string{"inspect"}, strings.NewReader(anID+"\r\n\r\n"+line), &out, &errOut))
		assert.Equal(t, inspected, out.String())
		assert.Contains(t, errOut.String(), "line 3")
		assert.Contains(t, errOut.String(), says)
	}
}

func TestToken(t *testing.T) {
	t.Setenv("REDISID_TOKEN_KEY", aKey)
	token := succeed(t, "", "token encode order "+anID)
	assert.Equal(t, anID+"\n", succeed(t, strings.ToUpper(token), "token decode order"))
	_, _, code := execute(token, "token decode user")
	assert.Equal(t, exitBadInput, code)

	file := filepath.Join(t.TempDir(), "keys")
	require.NoError(t, os.WriteFile(file, []byte("\ufeff"+aKey+aKey+"\r\n\r\n"+aKey+"\r\n"), 0o600))
	assert.Equal(t, anID+"\n", succeed(t, token, "token decode order --key-file "+file))
	assert.NotEqual(t, token, succeed(t, anID, "token encode order --key-file "+file))
}

func TestTablesReadAsTheirValues(t *testing.T) {
	t.Setenv("REDISID_TOKEN_KEY", aKey)
	// Each has a value, a NULL and a value, in the shape that its program prints.
	for shape, table := range map[string]string{
		"psql -At":         "@\n\n@\n",
		"psql -t":          " @\n    \n @\n\n",
		"psql":             "  id  \n------\n @\n    \n @\n(3 rows)\n\n",
		"psql, timed":      " ?column? \n------\n @\n    \n @\n(3 Zeilen)\n\nTime: 0.412 ms\n",
		"psql -A":          "id\n@\n\n@\n(3 rows)\n",
		"psql --csv":       "order_id\n@\n\n@\n",
		"psql, border 2":   "+----+\n| id |\n+----+\n| @ |\n|    |\n| @ |\n+----+\n(3 rows)\n\n",
		"mysql":            "+----+\n| id |\n+----+\n| @ |\n| NULL |\n| @ |\n+----+\n3 rows in set (0.00 sec)\n\n",
		"mysql -tN":        "+----+\n| @ |\n| NULL |\n| @ |\n+----+\n",
		"mysql -B":         "max(o.id)\n@\nNULL\n@\n",
		"COPY":             "@\n\\N\n@\n",
		"sqlite -box":      "┌────┐\n│ id │\n├────┤\n│ @ │\n│    │\n│ @ │\n└────┘\n",
		"sqlite -markdown": "| id |\n|----|\n| @ |\n|    |\n| @ |\n",
		"CSV":              "\"Order ID\"\n\"@\"\n\"\"\n\"@\"\n",
		"CSV, in Chinese":  "\n订单号\n@\n\n@\n",
		"CSV, in Latin-1":  "Num\xe9ro\n@\n\n@\n",
		"pandas":           "id\n@\nNaN\n@\n",
		"two CSVs":         "customer_order_public_token_2027\n@\n\ncustomer_order_public_token_2027\n\n@\n",
		"two tables":       "id\n@\n\n(2 rows)\n\nparent\n@\n(1 row)\n\n",
	} {
		for _, r := range readers {
			clean := strings.ReplaceAll(table, "@", r.value)
			for _, input := range []string{clean, "\ufeff" + strings.ReplaceAll(clean+"\n\n", "\n", " \r\n")} {
				assert.Equal(t, r.answer+"\n"+r.answer, skipping(t, input, r.command), "%s of %s", r.command, shape)
			}
		}
	}
}

func TestBlankRowsKeepTheirPlace(t *testing.T) {
	t.Parallel()
	for input, want := range map[string]string{
		"\n@\n":                                "\n@",
		"id\n\n@\n":                            "\n@",
		"@\nNULL\n\n":                          "@\n",
		" id\n----\n @\n \n(2 rows)\n\n":       "@\n",
		" id\n----\n \n(1 row)\n\n":            "\n",
		" n\n---\n(0 rows)\n\n":                "",
		"Empty set (0.00 sec)\n\n":             "",
		"id\n@\n\"\"\n":                        "@\n",
		"order_reference_number\n@\n":          "@",
		" Referenzen der Bestellung\n---\n@\n": "@",
		"id\n":                                 "",
		"\n\n":                                 "",
	} {
		assert.Equal(t, strings.ReplaceAll(want, "@", inspected), skipping(t, strings.ReplaceAll(input, "@", anID), "inspect"), "%q", input)
	}
	for _, first := range []string{"#NAME?", "TK1234"} {
		assert.Contains(t, refuse(t, first+"\n"+anID, "inspect"), "line 1")
	}
	assert.Contains(t, refuse(t, anID+"\n--\n"+anID, "inspect"), "line 2", "a dash for a missing value is no rule")
}

func TestLinesEndAlikeHoweverTheyArrive(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{"\n", "\r\n", "\r", "\r\r\n"} {
		input := strings.Repeat(anID+ending+ending, 5000) + anID
		for _, in := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			var out strings.Builder
			require.Zero(t, run([]string{"inspect"}, in, &out, io.Discard))
			assert.True(t, out.String() == strings.Repeat(inspected+"\n", 5000)+inspected, "%q", ending)
		}
	}
}

func TestAMistypedFirstValueIsNoHeader(t *testing.T) {
	t.Setenv("REDISID_TOKEN_KEY", aKey)
	for _, first := range []string{"67806425529922355x", "O78064255299223553", "id 678064255299223553", "id=5", "l2", "lO", "O", "x12", "N/A", `{"id":"abc"}`} {
		for _, rest := range []string{"", "\n" + anID} {
			assert.Contains(t, refuse(t, first+rest, "inspect"), "line 1", first)
		}
	}
	assert.Contains(t, refuse(t, "id\nabc\n"+anID, "inspect"), "line 2")

	var values strings.Builder
	for value := range 300 {
		fmt.Fprintln(&values, value)
	}
	// A token may have no digit at all.
	for _, token := range append(strings.Fields(succeed(t, values.String(), "token encode user")), "swwbcdmcdtehfabanbazwmabyc") {
		for _, first := range []string{token, token[:13], token[:9] + "u" + token[10:], token[:13] + " " + strings.ToUpper(token[13:])} {
			assert.Contains(t, refuse(t, first+"\n"+aToken, "token decode order"), "line 1: bad token")
		}
	}
}

func TestCommandsReadEachOther(t *testing.T) {
	t.Setenv("REDISID_TOKEN_KEY", aKey)
	pipe := func(text string, commands ...string) string {
		for _, command := range commands {
			text = succeed(t, text, command)
		}
		return text
	}
	for _, json := range []string{"", " --json"} {
		assert.Equal(t, inspected+"\n"+inspected,
			pipe(anID+"\n\n"+anID, "inspect"+json, "inspect"+json, "token encode order"+json, "token decode order"+json, "inspect"))
	}
	assert.Equal(t, `{"token":null}`+"\n"+`{"token":"`+aToken+`"}`+"\n", pipe("\n"+anID, "token encode order --json"))
	assert.Equal(t, inspected+inspected, pipe(`{"id":"`+anID+`"}`+"\n"+`{"note": "a, b", "id": `+anID+`}`, "inspect"))
	url := " --url " + redistest.Any(t).URL()
	assert.Regexp(t, `^\d+\t\S+\t\d+\n$`, pipe("", "next order --json"+url, "inspect"))
	assert.Equal(t, "-4\n", pipe("", "sequence create debt --after=-5"+url, "sequence next debt --json"+url, "token encode debt --signed", "token decode debt"))
	assert.Equal(t, anID+"\n", pipe("SWW8-C2MC 2T3H-7O8O-N2AZ-WMAB-YC", "token decode order"))
}

func TestAdviceWorks(t *testing.T) {
	t.Setenv("REDISID_TOKEN_KEY", aKey)
	for _, table := range []string{
		"note,order_id,order_token\na,@,@\n", "note;token;id\na;@;@\n", "7\t@\n", "a   @\n",
		" note | id | token\n------+----\n a, b | @ | @\n(1 row)\n\n",
		"+---+---+\n| 7 | @ |\n+---+---+\n", "┌───┬───┐\n│ 7 │ @ │\n└───┴───┘\n",
		"Report of 2027-01-02\nid\n@\n", "Open orders\n\nid\n@\n",
		`{"a":1,"order_id":"@","order_token":"@"}`, `[{"id":"@","token":"@"}]`, "[\n\"@\"\n]", "{\n\"id\": \"@\",\n\"token\": \"@\"\n}",
	} {
		for _, r := range readers[:3] {
			input := strings.ReplaceAll(table, "@", r.value)
			_, advice, found := strings.Cut(refuse(t, input, r.command), " with: ")
			require.True(t, found, "%s of %q", r.command, input)
			if _, err := exec.LookPath(strings.Fields(advice)[0]); err != nil {
				continue
			}
			shell := exec.Command("/bin/sh", "-c", advice)
			shell.Stdin = strings.NewReader(input)
			picked, err := shell.Output()
			require.NoError(t, err, advice)
			assert.Equal(t, r.answer, skipping(t, string(picked), r.command), advice)
		}
	}
	assert.Contains(t, refuse(t, "-[ RECORD 1 ]---\nid | "+anID, "inspect"), `\x off`)
}

func TestEncodeReadsIDsAsInspectDoes(t *testing.T) {
	t.Setenv("REDISID_TOKEN_KEY", aKey)
	for _, text := range []string{"+5", "007", "-0", "-007", "--5", "-", "9223372036854775808"} {
		for _, command := range []string{"inspect", "token encode order", "token encode order --signed"} {
			refuse(t, text, command)
		}
	}
	refuse(t, "-5", "inspect")
	assert.Contains(t, refuse(t, "-5", "token encode order"), "--signed")
	const values = "-5\n0\n5\n-9223372036854775807\n"
	assert.Equal(t, values, succeed(t, succeed(t, values, "token encode order --signed"), "token decode order"))
}

func TestRoundedIDsAreWarnedOf(t *testing.T) {
	t.Setenv("REDISID_TOKEN_KEY", aKey)
	const rounded = "678064255299223000\n"
	for _, input := range []string{
		rounded, strings.Repeat(rounded, 50), anID + "\n" + rounded + anID, "678064255299229000", "1278064255299220000",
		anID + "\n678064255299225000\n678064255299226000\n678064255299227000\n678064255299228000\n678064255299229000\n" + anID,
	} {
		for _, command := range []string{"inspect", "token encode order"} {
			out, errOut, code := execute(input, command)
			assert.Zero(t, code)
			assert.NotEmpty(t, out)
			assert.Regexp(t, `^redisid: warning: \d+000 looks rounded.*\n$`, errOut, input)
		}
	}
	_, errOut, _ := execute("", "inspect "+rounded)
	assert.Contains(t, errOut, "looks rounded")
}

func TestRealIDsAreNotWarnedOf(t *testing.T) {
	t.Parallel()
	succeed(t, "1000\n100000000000000\n"+anID+strings.Repeat("\n678064255299229000", 9), "inspect")
	random := rand.New(rand.NewPCG(1, 2))
	for _, second := range []int64{300_000, 3_000_000, 157_874_000, 300_000_000} { // IDs of 16 to 19 digits
		var ids strings.Builder
		for counter := range int64(100_000) {
			second += random.Int64N(3) / 2
			fmt.Fprintln(&ids, second<<32|(counter+1))
		}
		var errOut strings.Builder
		assert.Zero(t, run([]string{"inspect"}, strings.NewReader(ids.String()), io.Discard, &errOut))
		assert.Empty(t, errOut.String())
	}
}

func TestEmptyFirstCellIsARow(t *testing.T) {
	t.Parallel()
	for _, empty := range []string{"None", "NaN", "nan", "nil", "<nil>", "undefined", "null", "<NA>", "NA", "NaT"} {
		assert.Equal(t, "\n"+inspected, succeed(t, empty+"\n"+anID, "inspect"), empty)
	}
}

func TestEachSkippedHeaderIsAnnounced(t *testing.T) {
	t.Parallel()
	out, errOut, _ := execute("\npending\n"+anID+"\npending\n"+anID, "inspect")
	assert.Equal(t, inspected+inspected, out)
	assert.Equal(t, "redisid: line 2, \"pending\", was skipped as a header\nredisid: line 4, \"pending\", was skipped as a header\n", errOut)
	_, errOut, _ = execute("hello\n", "inspect")
	assert.Contains(t, errOut, `"hello", was skipped`)
}

func TestErrorsNameTheTrueCause(t *testing.T) {
	for input, says := range map[string]string{
		"1001.0\n1002.0": "floating point", "id\n1001.0": "floating point", "1001,00": "floating point", "1001.000000": "floating point",
		"Orders, as of 2027-01-02\n\norder_id\n1": "line 1 is a title above the header on line 3",
		"PK\x03\x04\x14\x00\x06\x00":              "not text", "1\x002\x00\n\x00": "not text",
	} {
		assert.Contains(t, refuse(t, input, "inspect"), says)
	}
	for key, says := range map[string]string{
		"# for orders, since 2027\n" + aKey: "comment", aKey + " # mine": "comment",
		aKey + " // mine": "comment", "; mine\n" + aKey: "comment", aKey[1:] + "g": "other characters",
		"export REDISID_TOKEN_KEY=\"" + aKey + "\"": "NAME=", "key: " + aKey: "NAME=",
	} {
		t.Setenv("REDISID_TOKEN_KEY", key)
		for _, command := range []string{"token encode order", "number encode order --digits 8"} {
			errOut := refuse(t, "1", command)
			assert.Contains(t, errOut, says)
			assert.NotContains(t, errOut, aKey[:8])
		}
	}
}

func TestNumber(t *testing.T) {
	t.Setenv("REDISID_TOKEN_KEY", aKey+aKey+","+aKey)
	t.Setenv("REDISID_NUMBER_DIGITS", "11")
	assert.Contains(t, refuse(t, "1", "number encode order"), "2 are given")
	file := filepath.Join(t.TempDir(), "key")
	t.Setenv("REDISID_TOKEN_KEY_FILE", file)
	require.NoError(t, os.WriteFile(file, []byte(aKey+"\n# made in May, for orders\n"), 0o600))
	assert.Contains(t, refuse(t, "1", "number encode order"), "comment")
	t.Setenv("REDISID_NUMBER_KEY", aKey)
	asJSON := succeed(t, "41872\n\n1", "number encode order --json")
	assert.Equal(t, `{"number":"34755040800"}`+"\n"+`{"number":null}`+"\n"+`{"number":"89668162746"}`+"\n", asJSON)
	assert.Equal(t, "41872\n\n1\n", succeed(t, asJSON, "number decode order"))
	assert.Equal(t, "41872\n", succeed(t, "", "number decode order 3475-5040-800"))
	assert.Contains(t, refuse(t, "34755040801\n34755040800", "number decode order"), "line 1: bad number: its check")
	for _, typed := range []string{"34755040801", "34 755 040 801"} {
		assert.Regexp(t, `out of place\n$`, refuse(t, typed, "number decode order"))
	}
	assert.Regexp(t, `its check fails.*if the line has several columns`, refuse(t, "3475,5040,801", "number decode order"))
	assert.Contains(t, refuse(t, anID, "number encode order"), "end at 8999999999")
}
