package xpath

// Function is a function of the XPath 1.0 core library.
type Function uint8

// The Functions.
const (
	FnLast Function = iota
	FnPosition
	FnCount
	FnID
	FnLocalName
	FnNamespaceURI
	FnName
	FnString
	FnConcat
	FnStartsWith
	FnContains
	FnSubstringBefore
	FnSubstringAfter
	FnSubstring
	FnStringLength
	FnNormalizeSpace
	FnTranslate
	FnBoolean
	FnNot
	FnTrue
	FnFalse
	FnLang
	FnNumber
	FnSum
	FnFloor
	FnCeiling
	FnRound
)

type signature struct {
	fn          Function
	result      Type
	least, most int  // arguments
	nodes       bool // the argument must be a node-set
}

var signatures = map[string]signature{
	"last":             {FnLast, Number, 0, 0, false},
	"position":         {FnPosition, Number, 0, 0, false},
	"count":            {FnCount, Number, 1, 1, true},
	"id":               {FnID, NodeSet, 1, 1, false},
	"local-name":       {FnLocalName, String, 0, 1, true},
	"namespace-uri":    {FnNamespaceURI, String, 0, 1, true},
	"name":             {FnName, String, 0, 1, true},
	"string":           {FnString, String, 0, 1, false},
	"concat":           {FnConcat, String, 2, maxParts, false},
	"starts-with":      {FnStartsWith, Boolean, 2, 2, false},
	"contains":         {FnContains, Boolean, 2, 2, false},
	"substring-before": {FnSubstringBefore, String, 2, 2, false},
	"substring-after":  {FnSubstringAfter, String, 2, 2, false},
	"substring":        {FnSubstring, String, 2, 3, false},
	"string-length":    {FnStringLength, Number, 0, 1, false},
	"normalize-space":  {FnNormalizeSpace, String, 0, 1, false},
	"translate":        {FnTranslate, String, 3, 3, false},
	"boolean":          {FnBoolean, Boolean, 1, 1, false},
	"not":              {FnNot, Boolean, 1, 1, false},
	"true":             {FnTrue, Boolean, 0, 0, false},
	"false":            {FnFalse, Boolean, 0, 0, false},
	"lang":             {FnLang, Boolean, 1, 1, false},
	"number":           {FnNumber, Number, 0, 1, false},
	"sum":              {FnSum, Number, 1, 1, true},
	"floor":            {FnFloor, Number, 1, 1, false},
	"ceiling":          {FnCeiling, Number, 1, 1, false},
	"round":            {FnRound, Number, 1, 1, false},
}
