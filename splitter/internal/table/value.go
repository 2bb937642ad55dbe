package table

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// kind is what a value looks like. It is only evidence about a row: values are never converted here.
type kind uint8

const (
	empty       kind = iota
	placeholder      // stands for a missing value, as n/a does
	text
	code // one word with a digit, an address, or true or false
	number
	date // or a time
)

// isTyped is true of numbers and dates.
func (k kind) isTyped() bool { return k >= number }

// wordSet holds short words in lower case.
type wordSet struct {
	words map[string]bool
	// initials has the first bytes of the words in either case, which rule out most values.
	initials [utf8.RuneSelf]bool
}

func newWordSet(words string) *wordSet {
	set := &wordSet{words: map[string]bool{}}
	for word := range strings.SplitSeq(words, ",") {
		set.words[word] = true
		if word[0] < utf8.RuneSelf {
			set.initials[word[0]] = true
			set.initials[unicode.ToUpper(rune(word[0]))] = true
		}
	}
	return set
}

// has ignores letter case.
func (s *wordSet) has(word []byte) bool {
	var room [32]byte
	if len(word) == 0 || len(word) > len(room) || word[0] < utf8.RuneSelf && !s.initials[word[0]] {
		return false
	}
	lower := room[:len(word)]
	for i, b := range word {
		switch {
		case b >= utf8.RuneSelf:
			return s.words[string(bytes.ToLower(word))]
		case isLetter(b):
			lower[i] = b | ('a' - 'A')
		default:
			lower[i] = b
		}
	}
	return s.words[string(lower)]
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

// isLetter knows only the letters of ASCII.
func isLetter(b byte) bool { return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' }

var (
	placeholders = newWordSet(`n/a,n.a.,na,n/d,nan,inf,-inf,null,nil,none,\n,unknown,missing,tbd,tbc,k.a.,#n/a,#value!,#div/0!,#ref!`)
	booleans     = newWordSet("true,false")
	dateWords    = newWordSet("t,z,am,pm,utc,gmt,st,nd,rd,th,mon,tue,wed,thu,fri,sat,sun,jan,feb,mar,apr,may,jun,jul,aug,sep,sept,oct,nov,dec," +
		"january,february,march,april,june,july,august,september,october,november,december")
	units = newWordSet("-,%,#,$,€,£,¥,eur,usd,gbp,chf,jpy,cad,aud,sek,nok,dkk,pln,czk,cny,inr,kr,mm,cm,m,km,ft,in,mi,m2,m3,m²,m³,ha,ml,l,mg,g,kg,t,lb," +
		"ms,s,sec,min,h,days,years,hz,v,mv,a,ma,w,kw,mw,kwh,mwh,k,°,°c,°f,deg,degc,pa,hpa,kpa,bar,ppm,pcs,stk,count,percent,units,utc," +
		"grams,tonnes,metres,meters,seconds,minutes,hours,degrees,celsius,knots,euro,euros,dollars,pounds,thousands,millions")
	typeNames = newWordSet("string,text,char,varchar,int,integer,long,float,double,number,numeric,decimal,date,time,datetime,timestamp,bool,boolean")
)

func kindOf(value []byte) kind {
	value = bytes.TrimSpace(value)
	digits := 0
	for _, b := range value {
		if isDigit(rune(b)) {
			digits++
		}
	}
	hasDigit := digits > 0
	oneWord := bytes.IndexByte(value, ' ') < 0
	switch {
	case len(value) == 0:
		return empty
	case digits == len(value), hasDigit && isNumber(value):
		return number
	case hasDigit && isDate(value):
		return date
	case (!hasDigit || value[0] == '#') && isPlaceholder(value):
		return placeholder
	case oneWord && (hasDigit || bytes.IndexByte(value, '@') > 0 || bytes.Contains(value, []byte("://")) || booleans.has(value)):
		return code
	}
	return text
}

func isPlaceholder(value []byte) bool {
	if isLetter(value[0]) {
		return placeholders.has(value)
	}
	return placeholders.has(value) || isDashes(value) || len(value) <= len("...") && len(bytes.Trim(value, "–—.…*?:")) == 0
}

func isDashes(value []byte) bool { return len(value) > 0 && len(bytes.Trim(value, "-= ")) == 0 }

// digitsOf drops the sign, the currency and the unit around a number.
func digitsOf(value []byte) []byte {
	if space := bytes.LastIndexByte(value, ' '); space > 0 && units.has(value[space+1:]) {
		value = value[:space]
	}
	return bytes.TrimFunc(value, func(r rune) bool {
		return !isDigit(r) && (strings.ContainsRune("+-−()% \u00a0", r) || unicode.Is(unicode.Sc, r))
	})
}

func isNumber(value []byte) bool {
	if isLetter(value[0]) {
		return false
	}
	digits := digitsOf(value)
	end := bytes.IndexFunc(digits, func(r rune) bool { return !isDigit(r) && !strings.ContainsRune(".,' ’\u00a0\u202f", r) })
	if end < 0 {
		return len(digits) > 0
	}
	if end == 0 || digits[end] != 'e' && digits[end] != 'E' {
		return false
	}
	_, err := strconv.Atoi(string(digits[end+1:]))
	return err == nil
}

// isDate accepts digits, the marks between them, and the English words of dates.
func isDate(value []byte) bool {
	const longest = 40
	if len(value) > longest || !bytes.ContainsAny(value, "-/:. ") {
		return false
	}
	hasMonth := false
	for word := range bytes.FieldsFuncSeq(value, isDigitOrDateMark) {
		if !dateWords.has(word) {
			return false
		}
		hasMonth = hasMonth || len(word) >= len("jan")
	}
	return hasMonth || isDigit(rune(value[0]))
}

func isDigitOrDateMark(r rune) bool {
	switch r {
	case '-', '/', ':', '.', ',', '+', ' ':
		return true
	}
	return isDigit(r)
}

func isYear(value []byte) bool {
	year, err := strconv.Atoi(string(bytes.TrimSpace(value)))
	return err == nil && year >= 1900 && year <= 2100
}

// amountOf is a number's approximate value, for comparing a total with a sum.
// The last mark is the decimal mark, unless it is repeated or is a lone comma before three digits.
func amountOf(value []byte) float64 {
	digits := digitsOf(bytes.TrimSpace(value))
	point := bytes.LastIndexAny(digits, ".,")
	if point >= 0 {
		repeated := bytes.IndexByte(digits, digits[point]) < point
		thousands := digits[point] == ',' && len(digits)-point == len(",000") && bytes.IndexByte(digits, '.') < 0
		if repeated || thousands {
			point = -1
		}
	}
	var plain []byte
	for i, b := range digits {
		if i == point {
			plain = append(plain, '.')
		} else if strings.IndexByte("0123456789eE-", b) >= 0 {
			plain = append(plain, b)
		}
	}
	amount, _ := strconv.ParseFloat(string(plain), 64) // what cannot be read adds nothing
	if bytes.ContainsAny(bytes.Replace(value, digits, nil, 1), "-−(") {
		return -amount
	}
	return amount
}

// isUnit accepts kg, m/s, and anything in brackets.
func isUnit(value []byte) bool {
	value = bytes.TrimSpace(value)
	if isBracketed(value) {
		return true
	}
	for part := range bytes.SplitSeq(value, []byte("/")) {
		if !units.has(part) {
			return false
		}
	}
	return true
}

func isBracketed(value []byte) bool {
	if len(value) < 2 {
		return false
	}
	first, last := value[0], value[len(value)-1]
	return first == '(' && last == ')' || first == '[' && last == ']'
}

var (
	totalWords = newWordSet("total,totals,sum,summe,gesamt,insgesamt,totale,totaal,totalt,totaux,somme,suma,razem,yhteensä,итого,合計,合计,总计")
	// certainTotalWords are no firm's or person's name.
	certainTotalWords = newWordSet("grand total,subtotal,sub total,sub-total,gesamtsumme,zwischensumme,gesamtergebnis,total général,total general")
	noteWords         = newWordSet("source,sources,note,notes,footnote,footnotes,quelle,hinweis,copyright,generated,exported,created,printed,disclaimer,end")
)

// isTotalLabel accepts "Total", "Total:", "Total for May" and "Account total".
func isTotalLabel(value []byte) bool {
	return totalWords.has(firstWord(value)) || isCertainTotalLabel(value) || endsWithTotal(value)
}

func endsWithTotal(value []byte) bool {
	const word = " total"
	at := len(value) - len(word)
	return at > 0 && value[at] == ' ' && bytes.EqualFold(value[at:], []byte(word))
}

func isCertainTotalLabel(value []byte) bool {
	label, hasColon := bytes.CutSuffix(bytes.TrimSpace(value), []byte(":"))
	return certainTotalWords.has(label) || hasColon && totalWords.has(label)
}

func firstWord(value []byte) []byte {
	value = bytes.TrimSpace(value)
	if end := bytes.IndexAny(value, " :"); end >= 0 {
		return value[:end]
	}
	return value
}

// startsLikeNote accepts "Source: …", "* estimated", "(2 rows affected)" and the like.
func startsLikeNote(value []byte) bool {
	value = bytes.TrimSpace(value)
	word := firstWord(value)
	if len(word) < len(value) && (noteWords.has(word) || isBracketed(value)) {
		return true
	}
	return slices.ContainsFunc([]string{"*", "©", "```"}, func(mark string) bool { return bytes.HasPrefix(value, []byte(mark)) })
}
