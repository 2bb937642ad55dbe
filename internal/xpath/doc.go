// Package xpath parses XPath 1.0, and runs paths on small documents with antchfx/xmlquery.
//
// Names match more widely than the recommendation says: one without a prefix matches in any namespace. There are no
// variables, so every type is known once an expression is parsed.
//
// The syntax tree has two users. The splitter plans its streaming from it, and [NewQuery] rewrites it for xmlquery,
// avoiding the forms for which that library gives wrong results. An Expr and a Query never change, and may be shared.
package xpath
