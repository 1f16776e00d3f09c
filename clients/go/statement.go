package lockstep

import (
	"regexp"
	"strings"
)

var (
	// Comments that the server runs, /*! and /*M!, are not skipped.
	readingStart = regexp.MustCompile(`(?is)^(?:[\s(]|(?:--\s|#)[^\n]*\n|/\*[^!M*](?:[^*]|\*+[^*/])*\*+/)*` +
		`(SELECT|WITH|SHOW|SAVEPOINT|RELEASE\s+SAVEPOINT)\b`)
	beginning   = regexp.MustCompile(`(?i)^\s*(?:BEGIN(?:\s+WORK)?|START\s+TRANSACTION[a-z,\s]*)[\s;]*$`)
	ending      = regexp.MustCompile(`(?i)^\s*(?:COMMIT|ROLLBACK)(?:\s+WORK)?[\s;]*$`)
	writingWord = regexp.MustCompile(`(?i)\b(?:UPDATE|DELETE|INSERT|REPLACE)\b`)
)

// harmless are the keywords and common built-in functions that may stand before a bracket.
var harmless = func() map[string]bool {
	words := map[string]bool{}
	for _, word := range strings.Fields(`
		ALL AND ANY AS BETWEEN BY CASE DISTINCT ELSE EXCEPT EXISTS FROM HAVING IN INDEX INTERSECT INTERVAL
		JOIN LATERAL LIKE NOT ON OR OVER PARTITION ROW SELECT SOME THEN UNION USING WHEN WHERE XOR
		AVG COUNT GROUP_CONCAT MAX MIN SUM DENSE_RANK LAG LEAD RANK ROW_NUMBER
		CAST CHAR COALESCE CONVERT DECIMAL FIELD GREATEST IF IFNULL ISNULL LEAST NULLIF
		ABS CEIL CEILING FLOOR MOD POW RAND ROUND TRUNCATE
		AGAINST CHAR_LENGTH CONCAT CONCAT_WS FIND_IN_SET HEX INSTR LEFT LENGTH LOCATE LOWER MATCH MD5
		REPLACE RIGHT SUBSTR SUBSTRING SUBSTRING_INDEX TRIM UNHEX UPPER
		CURDATE CURRENT_TIMESTAMP DATE DATEDIFF DATE_ADD DATE_FORMAT DATE_SUB DAY EXTRACT FROM_UNIXTIME
		MONTH NOW TIMESTAMPDIFF UNIX_TIMESTAMP UTC_TIMESTAMP YEAR
		JSON_ARRAY JSON_ARRAYAGG JSON_CONTAINS JSON_EXTRACT JSON_OBJECT JSON_UNQUOTE JSON_VALUE`) {
		words[word] = true
	}
	return words
}()

// mayWrite reports false only for a statement that surely writes nothing. It does not parse quotes,
// whose rules depend on the session, so their content can only make it err on the safe side.
func mayWrite(statement string) bool {
	start := readingStart.FindStringSubmatch(statement)
	if start == nil {
		return true
	}
	rest := strings.TrimRight(statement[len(start[0]):], "; \t\r\n")
	return strings.Contains(rest, ";") || mayCallStoredFunction(rest) ||
		strings.EqualFold(start[1], "WITH") && writingWord.MatchString(rest)
}

func mayCallStoredFunction(text string) bool {
	for {
		before, after, found := strings.Cut(text, "(")
		if !found {
			return false
		}
		before, text = strings.TrimSpace(before), after
		name := before[len(strings.TrimRightFunc(before, mayBeInName)):]
		if name != "" && !harmless[strings.ToUpper(name)] || strings.HasSuffix(before, "*/") {
			return true
		}
	}
}

func mayBeInName(r rune) bool {
	return r >= 0x80 || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || isDigit(byte(r)) ||
		strings.ContainsRune("_$.`\"", r)
}
