<?xml version="1.0" encoding="UTF-8"?>
<statement xmlns="urn:example:bank">
  <entry ref="P-71"><amount currency="CHF">79.50</amount></entry>
  <entry ref="P-72"><amount currency="GBP">4.20</amount></entry>
</statement>
