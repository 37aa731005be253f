package source

import (
	"fmt"
	"strings"
	"testing"

	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// workbook has a hidden sheet, a sheet "Data" with these rows, and a sheet "Other". Its styles from 1 on are a date, a
// date and time, a time, elapsed time, a code of five digits, and money.
func workbook(properties, shared, rows string) string {
	const kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
	relation := func(id, name, target string) string {
		return fmt.Sprintf(`<Relationship Id="%s" Type="%s" Target="%s"/>`, id, kind+name, target)
	}
	sheet := func(rows string) string { return "<worksheet><sheetData>" + rows + "</sheetData></worksheet>" }
	return zipOf(
		"xl/workbook.xml", `<workbook xmlns:r="r"><workbookPr `+properties+`/><sheets>
			<sheet name="Old" state="hidden" r:id="b"/><sheet name="Data" r:id="a"/><sheet name="Other" r:id="b"/>
			</sheets></workbook>`,
		"xl/_rels/workbook.xml.rels", "<Relationships>"+relation("a", "worksheet", "worksheets/a.xml")+
			relation("b", "worksheet", "/xl/b.xml")+relation("c", "styles", "styles.xml")+
			relation("d", "sharedStrings", "strings.xml")+"</Relationships>",
		"xl/styles.xml", `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="dd/mm/yyyy\ hh:mm"/>
			<numFmt numFmtId="165" formatCode="00000"/><numFmt numFmtId="166" formatCode='[Red]0.0 "USD"'/></numFmts>
			<cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="21"/><xf numFmtId="46"/>
			<xf numFmtId="165"/><xf numFmtId="166"/></cellXfs></styleSheet>`,
		"xl/strings.xml", "<sst>"+shared+"</sst>",
		"xl/worksheets/a.xml", sheet(rows),
		"xl/b.xml", sheet("<row>"+textCell("other")+"</row><row><c><v>7</v></c></row>"))
}

func textCell(text string) string { return `<c t="inlineStr"><is><t>` + text + "</t></is></c>" }

func TestExcelValues(t *testing.T) {
	const shared = `<si><t>a_x000D_b_x005F_x0041_</t></si>
		<si><r><t>rich </t></r><r><t>text</t></r><rPh><t>guide</t></rPh></si>`
	for cell, want := range map[string]string{
		`<c><v>42</v></c>`:                          `int64 42`,
		`<c><v>1.1000000000000001</v></c>`:          `float64 1.1`,
		`<c s="6"><v>1.234</v></c>`:                 `float64 1.234`,
		`<c s="5"><v>123</v></c>`:                   `string "00123"`,
		`<c s="1"><v>45322</v></c>`:                 `date "2024-01-31"`,
		`<c s="1"><v>59</v></c>`:                    `date "1900-02-28"`,
		`<c s="1"><v>45322.5</v></c>`:               `timestamp_ntz "2024-01-31T12:00:00"`,
		`<c s="2"><v>45322.437499999993</v></c>`:    `timestamp_ntz "2024-01-31T10:30:00"`,
		`<c s="3"><v>0.4375</v></c>`:                `string "10:30:00"`,
		`<c s="4"><v>1.5</v></c>`:                   `string "36:00:00"`,
		`<c t="d"><v>2024-01-31</v></c>`:            `date "2024-01-31"`,
		`<c t="b"><v>1</v></c>`:                     `boolean true`,
		`<c t="s"><v>0</v></c>`:                     `string "a\rb_x0041_"`,
		`<c t="s"><v>1</v></c>`:                     `string "rich text"`,
		textCell("12"):                              `string "12"`,
		`<c><f>6*7</f><v>42</v></c>`:                `int64 42`,
		`<c t="str"><f>"a"&amp;1</f><v>a1</v></c>`:  `string "a1"`,
		`<c t="e"><f>NA()</f><v>#N/A</v></c>`:       `null null`,
		`<c t="e"><f>1/0</f><v>#DIV/0!</v></c>`:     `string "#DIV/0!"`,
		`<c s="1"/><c r="XFD2" t="str"><v></v></c>`: `null null`,
	} {
		dataType, value, _ := strings.Cut(want, " ")
		rows := "<row>" + textCell("id") + textCell("v") + "</row><row><c><v>1</v></c>" + cell + "</row>"
		expect(t, piped(workbook("", shared, rows)), Binding{}, "id int64, v "+dataType, "[1,"+value+"]")
	}
	rows := "<row>" + textCell("day") + `</row><row><c s="1"><v>43860</v></c></row>`
	expect(t, piped(workbook(`date1904="1"`, "", rows)), Binding{}, "day date", `["2024-01-31"]`)
}

func TestExcelLayout(t *testing.T) {
	book := workbook("", "", `<row r="1"><c r="C1"/>`+textCell("Sales")+`</row>
		<row r="3"><c r="C3"/>`+textCell("id")+textCell("n")+`</row>
		<row r="4"><c r="D4"><v>1</v></c><c><v>5</v></c></row><row r="5"><c r="D5" s="1"/></row>
		<row r="9"><c r="D9"><v>300</v></c>`+textCell("N/A")+`</row>`)
	got := expect(t, piped(book), Binding{}, "id int64, n int64", `[1,5]`, `[300,null]`).Warnings()
	if len(got) != 1 || !strings.Contains(got[0], `"Other"; --sheet`) {
		t.Errorf("got warnings %q", got)
	}
	expectError(t, piped(book), bindingTo(t, "id int8"), errs.Data, `line 9: column "id"`)
	with := func(flags plan.Source) plan.Source { return saved(t, "s.xlsx", book, flags) }
	for _, sheet := range []string{"other", "2", "Old"} {
		expect(t, with(plan.Source{Sheet: sheet}), Binding{}, "other int64", `[7]`)
	}
	expectError(t, with(plan.Source{Sheet: "Date"}), Binding{}, errs.Usage, "--sheet", `"Data"`)
	expect(t, with(plan.Source{SkipRows: new(3), Header: []string{"", "b", "c", "k", "v"}}), Binding{}, "",
		`[null,null,1,5]`, `[null,null,300,null]`)
}

func TestExcelRefusals(t *testing.T) {
	for row, want := range map[string]string{
		`<row><c r="A2"><f>1+1</f><v/></c></row>`: "line 2: the formula in cell A2 was saved without its value",
		`<row><c t="s"><v>5</v></c></row>`:        "a string that is not there",
		`<row><c><v>1</v></c></row><row <`:        "damaged Excel workbook",
		`<row><c r="XFD2"><v>1</v></c></row>`:     "limit of 10000 columns",
	} {
		expectError(t, piped(workbook("", "", "<row>"+textCell("id")+"</row>"+row)), Binding{}, errs.Data, want)
	}
}

// The pool of these tests is so small that the strings spill.
func TestExcelWithManyStrings(t *testing.T) {
	const count = 20_000
	var shared, rows []byte
	var want []string
	for i := range count {
		shared = fmt.Appendf(shared, "<si><t>text %d</t></si>", i)
		rows = fmt.Appendf(rows, `<row><c t="s"><v>%d</v></c></row>`, i*7919%count)
		want = append(want, fmt.Sprintf(`["text %d"]`, i*7919%count))
	}
	expect(t, piped(workbook("", string(shared), string(rows))), Binding{}, "text 0 string", want[1:]...)
}
