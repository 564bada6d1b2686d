use super::*;
use crate::record::testing::zipped;

fn links(targets: &[(&str, &str)]) -> String {
    let link =
        |(kind, to): &(&str, &str)| format!("<Relationship Id='{to}' Type='x/{kind}' Target='{to}.xml'/>");
    format!("<Relationships>{}</Relationships>", targets.iter().map(link).collect::<String>())
}

/// A Word file with other parts, each given by its kind and its content.
fn word(body: &str, others: &[(&str, &str)]) -> Content {
    let list = links(&others.iter().map(|(kind, _)| (*kind, *kind)).collect::<Vec<_>>());
    let mut parts = vec![("word/_rels/document.xml.rels".to_owned(), list)];
    parts.push(("word/document.xml".into(), format!("<w:document><w:body>{body}</w:body></w:document>")));
    parts
        .extend(others.iter().map(|(kind, xml)| (format!("word/{kind}.xml"), format!("<part>{xml}</part>"))));
    read(zipped(&parts.iter().map(|(path, xml)| (&**path, &**xml)).collect::<Vec<_>>()), "").unwrap()
}

fn run(text: &str, style: &str) -> String {
    format!("<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>")
}

fn paragraph(text: &str) -> String {
    format!("<w:p>{}</w:p>", run(text, ""))
}

fn field(data: &str, code: &str, result: &str) -> String {
    format!(
        "<r><fldChar fldCharType='begin'><ffData>{data}</ffData></fldChar><instrText>{code}</instrText>
        <fldChar fldCharType='separate'/><t>{result}</t><fldChar fldCharType='end'/></r>"
    )
}

#[test]
fn runs_fields_and_equations_read_as_they_are_shown() {
    let styles = "<style styleId='a'><rPr><vertAlign val='superscript'/></rPr></style>
        <style styleId='b'><basedOn val='a'/></style><style styleId='c'><basedOn val='c'/></style>";
    let control =
        |kind| format!("<sdt><sdtPr>{kind}</sdtPr><sdtContent>{}</sdtContent></sdt>", run("Pick", ""));
    let half = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>";
    for (xml, expected) in [
        (run("1", "<rStyle val='b'/>") + &run("2", "<vertAlign val='superscript'/>"), "¹²"),
        (run("\u{2002}&amp;", "<rStyle val='c'/><strike val='0'/>"), "\u{2002}&"),
        (run("6", "<position val='8'/>"), "⁶"),
        (run(" 9", "<strike/>") + &run("0", "<dstrike/>"), " ~~90~~"),
        ("<r><sym font='Symbol' char='F06D'/><sym font='Wingdings' char='F0FE'/></r>".into(), "µ☒"),
        (run("m", "<rFonts ascii='Symbol'/>"), "µ"),
        (format!("<m:oMath>{half}</m:oMath>"), " 1/2"),
        (field("<checkBox><default val='1'/><checked val='0'/></checkBox>", "FORMCHECKBOX", ""), "☐"),
        (field("<ddList><result val='1'/><listEntry val='A'/><listEntry val='B'/></ddList>", "", "B"), "B"),
        (field("", "FORMTEXT", "Leeds"), "Leeds"),
        (field("", "FORMTEXT", "\u{2002}\u{2002}"), "[blank]"),
        (field("", r#"SYMBOL 109 \f "Symbol" \s 10"#, ""), "µ"),
        ("<r><fldChar fldCharType='begin'/><t> unended</t></r>".into(), " unended"),
        (control("<checkbox><checked val='1'/></checkbox>"), "☒"),
        (control("<showingPlcHdr/>"), "[blank]"),
        (control("<dropDownList><listItem value='Other'/></dropDownList>"), "Pick"),
    ] {
        let content = word(&format!("<p>{}{xml}</p>", run("10", "")), &[("styles", styles)]);
        assert_eq!((content.text, content.notes), (format!("10{expected}"), vec![]), "{xml}");
    }
}

#[test]
fn what_is_left_out_is_noted() {
    let body = format!(
        "<p><pPr><rPr><del/></rPr></pPr>{}<del><r><delText>old</delText></r></del></p>
        <p><ins>{}</ins>{}<r><drawing><pic/><chart/></drawing></r></p>",
        run("Pay ", ""),
        run("now", ""),
        run("secret", "<rStyle val='h'/>")
    );
    let content = word(&body, &[("styles", "<style styleId='h'><rPr><vanish/></rPr></style>")]);
    assert_eq!(content.text, "Pay now [picture] [chart]");
    let notes = "1 picture is left out; 1 chart is left out; hidden text is left out; \
        tracked changes are read as if accepted";
    assert_eq!(content.notes.join("; "), notes);
    assert_eq!(word("<p><r><drawing><pic/></drawing></r></p>", &[]).text, "");
}

#[test]
fn clauses_have_the_numbers_that_word_shows() {
    let numbering = "<abstractNum abstractNumId='0'><lvl ilvl='0'><start val='3'/><lvlText val='%1.'/></lvl>
        <lvl ilvl='1'><start val='1'/><numFmt val='lowerRoman'/><lvlText val='%1(%2)'/></lvl></abstractNum>
        <num numId='1'><abstractNumId val='0'/></num>
        <num numId='2'><abstractNumId val='0'/><lvlOverride ilvl='0'><startOverride val='1'/></lvlOverride></num>";
    let styles =
        "<style styleId='T1'><name val='heading 1'/><pPr><numPr><numId val='1'/></numPr></pPr></style>";
    let item = |(list, level)| {
        format!("<p><pPr><numPr><ilvl val='{level}'/><numId val='{list}'/></numPr></pPr>{}</p>", run("x", ""))
    };
    let items = [(1, 1), (1, 1), (1, 0), (1, 1), (2, 0), (2, 0), (0, 0)].map(item).concat();
    let body = format!("<p><pPr><pStyle val='T1'/></pPr>{}</p>{items}", run("Terms", ""));
    let text = word(&body, &[("numbering", numbering), ("styles", styles)]).text;
    assert_eq!(text, "# 3. Terms\n\n  3(i) x\n  3(ii) x\n4. x\n  4(i) x\n1. x\n2. x\n\nx");
}

#[test]
fn each_value_stays_under_its_heading() {
    let cell = |text, style| format!("<tc><tcPr>{style}</tcPr>{}</tc>", paragraph(text));
    let rows = [
        cell("Depot", "") + &cell("In", "") + &cell("Out", ""),
        cell("North", "<vMerge val='restart'/>") + &cell("a|b", "") + &cell("2", ""),
        cell("", "<vMerge/>")
            + &format!("<sdt><sdtContent>{}</sdtContent></sdt>", cell("55", ""))
            + &cell("9", ""),
        cell("All", "<gridSpan val='2'/>") + &cell("11", ""),
        "<trPr><del/></trPr>".to_owned() + &cell("gone", ""),
        "<trPr><gridBefore val='2'/></trPr>".to_owned() + &cell("7", "<gridSpan val='99999999999'/>"),
    ];
    assert_eq!(
        word(&format!("<tbl><tr>{}</tr></tbl>", rows.join("</tr><tr>")), &[]).text,
        "| Depot | In | Out |\n| --- | --- | --- |\n| North | a\\|b | 2 |\n| North | 55 | 9 |\n\
        | All | All | 11 |\n|  |  | 7 |"
    );
}

#[test]
fn headers_boxes_notes_and_comments_are_read() {
    let text_box = format!("<txbxContent>{}</txbxContent>", paragraph("Box"));
    let body = format!(
        "<p><r><t>Fee</t><AlternateContent><Choice>{text_box}</Choice><Fallback>{text_box}</Fallback>
        </AlternateContent><t>s</t><footnoteReference id='7'/><commentReference id='0'/></r></p>
        <sectPr><headerReference r:id='header'/><footerReference type='first' r:id='footer'/></sectPr>"
    );
    let parts = [
        ("header", &*paragraph("Draft")),
        ("footer", &paragraph("Unused")),
        ("footnotes", &format!("<footnote id='7'>{}</footnote>", paragraph("Net"))),
        ("comments", &format!("<comment id='0' author='Legal'>{}</comment>", paragraph("Why?"))),
    ];
    let expected =
        "[Page header] Draft\n\nFees[^1][^comment1]\n\nBox\n\n[^1]: Net\n\n[^comment1]: (Legal) Why?";
    assert_eq!(word(&body, &parts).text, expected);
}

#[test]
fn slides_are_read_in_the_order_of_the_show() {
    let slide = |setting, text| {
        format!("<sld {setting}><cSld><spTree><sp><txBody><p>{text}</p></txBody></sp></spTree></cSld></sld>")
    };
    let power = "<pPr><buAutoNum type='alphaLcParenR' startAt='2'/></pPr><r><t>10</t></r>
        <r><rPr baseline='30000'/><t>6</t></r>";
    let show = "<presentation><sldIdLst><sldId id='1' r:id='c'/><sldId r:id='b'/><sldId r:id='a'/></sldIdLst>
        </presentation>";
    let file = zipped(&[
        ("ppt/presentation.xml", show),
        ("ppt/_rels/presentation.xml.rels", &links(&[("slide", "a"), ("slide", "b"), ("slide", "c")])),
        ("ppt/a.xml", &slide("", "<r><t>End</t></r>")),
        ("ppt/b.xml", &slide("show='0'", "<r><t>Spare</t></r>")),
        ("ppt/c.xml", &slide("", power)),
        ("ppt/_rels/c.xml.rels", &links(&[("notesSlide", "../notes"), ("slideLayout", "/layout")])),
        ("notes.xml", &slide("", "<r><t>Smile</t></r>")),
        ("layout.xml", &slide("", "<r><t>Internal</t></r>")),
    ]);
    let content = read(file, "docx").unwrap();
    let expected =
        "[Slide 1]\n\nb) 10⁶\n\n[Slide template] Internal\n\n[Speaker notes] Smile\n\n[Slide 3]\n\nEnd";
    assert_eq!(content.text, expected);
    assert_eq!(content.notes, ["1 hidden slide is left out"]);
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let stream = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes);
    let document = |xml: &str| zipped(&[("word/document.xml", xml)]);
    for (bytes, expected) in [
        (COMPOUND_FILE.iter().copied().chain(stream).collect(), "is encrypted"),
        (COMPOUND_FILE.to_vec(), "before 2007"),
        (b"plain".to_vec(), "is damaged"),
        (zipped(&[("mimetype", ""), ("content.xml", "")]), "OpenDocument"),
        (zipped(&[("a.txt", "")]), "no Word or PowerPoint document"),
        (document("<document><p>"), "cut short"),
        (document(&"<p>".repeat(1000)), "nested too deeply"),
    ] {
        let problem = read(bytes, "docx").unwrap_err().problem;
        assert!(problem.contains(expected), "{problem}");
    }
}

#[test]
fn shapes_are_read_by_where_they_stand() {
    let shape = |(x, y, text): (i32, i32, &str)| {
        format!(
            "<sp><spPr><xfrm><off x='{x}' y='{y}'/><ext cx='200' cy='50'/></xfrm></spPr>
            <txBody><p><r><t>{text}</t></r></p></txBody></sp>"
        )
    };
    let shapes = [
        (700, 198, "$99"),
        (400, 100, "Pro"),
        (100, 202, "$9"),
        (700, 100, "Max"),
        (100, 100, "Basic"),
        (-900, 100, "Old"),
    ];
    let file = zipped(&[
        (
            "ppt/presentation.xml",
            "<presentation><sldIdLst><sldId r:id='a'/></sldIdLst><sldSz cx='1000' cy='750'/></presentation>",
        ),
        ("ppt/_rels/presentation.xml.rels", &links(&[("slide", "a")])),
        ("ppt/a.xml", &format!("<sld><cSld><spTree>{}</spTree></cSld></sld>", shapes.map(shape).concat())),
    ]);
    let content = read(file, "pptx").unwrap();
    assert_eq!(content.text, "[Slide 1]\n\n| Basic | Pro | Max |\n| --- | --- | --- |\n| $9 |  | $99 |");
    assert_eq!(content.notes, ["1 shape is off the slide and left out"]);
}

#[test]
fn repeated_heading_rows_become_one() {
    let row = |mark, a, b| {
        format!("<tr><trPr>{mark}</trPr><tc>{}</tc><tc>{}</tc></tr>", paragraph(a), paragraph(b))
    };
    let rows = row("<tblHeader/>", "2023", "2024") + &row("<tblHeader/>", "In", "Out") + &row("", "1", "2");
    assert_eq!(
        word(&format!("<tbl>{rows}</tbl>"), &[]).text,
        "| 2023 In | 2024 Out |\n| --- | --- |\n| 1 | 2 |"
    );
}
