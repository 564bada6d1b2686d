use super::*;

/// A page of US Letter. Its content can use the fonts H, S (Symbol), C (Chinese) and U (with no mapping).
#[derive(Clone, Default)]
struct Sheet {
    content: String,
    /// More entries of the page, which win over the usual ones.
    entries: String,
}

fn sheet(content: impl Into<String>) -> Sheet {
    Sheet { content: content.into(), ..Sheet::default() }
}

fn file(sheets: &[Sheet], catalog: &str) -> Vec<u8> {
    let cid = |encoding, ordering| {
        format!(
            "<< /Subtype /Type0 /BaseFont /X /Encoding /{encoding} /DescendantFonts [<< /Subtype /CIDFontType0 \
             /BaseFont /X /FontDescriptor << /Flags 4 >> \
             /CIDSystemInfo << /Registry (Adobe) /Ordering ({ordering}) /Supplement 0 >> >>] >>"
        )
    };
    let fonts = format!(
        "/H << /Subtype /Type1 /BaseFont /Helvetica /Encoding << /BaseEncoding /WinAnsiEncoding \
         /Differences [1 /fi /uni05D0 /uni05D1 /uni05D2] >> >> /S << /Subtype /Type1 /BaseFont /Symbol >> /C {} /U {}",
        cid("UniGB-UCS2-H", "GB1"),
        cid("Identity-H", "Identity"),
    );
    let kids: String = (0..sheets.len()).map(|at| format!("{} 0 R ", 3 + 2 * at)).collect();
    let mut objects = vec![
        format!("<< /Type /Catalog /Pages 2 0 R {catalog} >>"),
        format!(
            "<< /Type /Pages /Kids [{kids}] /Count {} /Resources << /Font << {fonts} >> >> >>",
            sheets.len()
        ),
    ];
    for Sheet { content, entries } in sheets {
        let stream = objects.len() + 2;
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R {entries} /MediaBox [0 0 612 792] /Contents {stream} 0 R >>"
        ));
        objects.push(format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    let (mut pdf, mut table) = ("%PDF-1.7\n".to_owned(), String::new());
    for (number, body) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", pdf.len());
        pdf += &format!("{number} 0 obj\n{body}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, pdf.len());
    let end = format!("trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n");
    format!("{pdf}xref\n0 {size}\n0000000000 65535 f \n{table}{end}").into_bytes()
}

fn at(x: usize, y: usize, text: &str) -> String {
    format!("BT /H 10 Tf {x} {y} Td ({text}) Tj ET\n")
}

/// A grey image of 300 by 400 pixels.
fn image(width: u32, height: u32) -> String {
    let data = "80".repeat(300 * 400);
    format!("q {width} 0 0 {height} 0 0 cm BI /W 300 /H 400 /CS /G /BPC 8 /F /AHx ID {data}> EI Q\n")
}

fn pages(sheets: &[Sheet], attach: Attach) -> (Content, Vec<(u32, RgbImage)>) {
    let mut pictures = Vec::new();
    let read = read(file(sheets, ""), attach, &mut |number, picture| pictures.push((number, picture)));
    (read.map_err(|cause| cause.problem).unwrap(), pictures)
}

fn text(sheet: Sheet) -> String {
    let (content, pictures) = pages(&[sheet], Attach::Auto);
    assert!(pictures.is_empty());
    content.text.strip_prefix("[Page 1]\n").unwrap().to_owned()
}

fn problem(bytes: Vec<u8>, attach: Attach) -> String {
    read(bytes, attach, &mut |_, _| {}).err().unwrap().problem
}

const LEFT: [&str; 4] = [
    "The council met on Monday and",
    "agreed to mend the old bridge by",
    "the end of the coming winter if",
    "the money for it can be found.",
];
const RIGHT: [&str; 4] = [
    "Several members spoke against",
    "the plan because the ferry costs",
    "less to run and carries almost as",
    "many people across the river.",
];

fn column(x: usize, top: usize, lines: &[&str]) -> Vec<String> {
    lines.iter().enumerate().map(|(row, line)| at(x, top - 12 * row, line)).collect()
}

#[test]
fn every_page_has_a_mark_and_no_line_passes_for_one() {
    let (content, pictures) =
        pages(&[sheet(at(72, 700, "[Page 2]")), sheet(""), sheet(at(72, 700, "End"))], Attach::Auto);
    assert_eq!(content.text, "[Page 1]\n [Page 2]\n\n[Page 2]\n\n[Page 3]\nEnd");
    assert!(content.notes.is_empty() && pictures.is_empty());
}

#[test]
fn a_table_painted_by_columns_reads_by_rows_and_keeps_its_empty_cells() {
    let cells = [
        column(72, 700, &["Item", "Rent", "Pay"]),
        column(200, 700, &["Debit", "500"]),
        column(300, 700, &["Credit", "", "900"]),
    ];
    assert_eq!(text(sheet(cells.concat().concat())), "Item\tDebit\tCredit\nRent\t500\nPay\t\t900");
}

#[test]
fn columns_of_prose_read_one_after_the_other_however_they_were_painted() {
    let (left, right) = (column(72, 700, &LEFT), column(250, 700, &RIGHT));
    let across: String = left.iter().zip(&right).map(|(left, right)| format!("{left}{right}")).collect();
    for content in [left.concat() + &right.concat(), right.concat() + &left.concat(), across] {
        assert_eq!(text(sheet(content)), [LEFT, RIGHT].concat().join("\n"));
    }
}

#[test]
fn a_table_of_prose_reads_cell_by_cell() {
    let cells =
        [column(72, 700, &LEFT), column(250, 700, &RIGHT), column(72, 650, &RIGHT), column(250, 650, &LEFT)];
    assert_eq!(text(sheet(cells.concat().concat())), [LEFT, RIGHT, RIGHT, LEFT].concat().join("\n"));
}

#[test]
fn an_amount_stays_beside_its_wrapped_item() {
    let content = column(72, 700, &LEFT).concat() + &column(300, 700, &["12.00", "", "7.50"]).concat();
    assert_eq!(
        text(sheet(content)),
        format!("{}\t12.00\n{}\n{}\t7.50\n{}", LEFT[0], LEFT[1], LEFT[2], LEFT[3])
    );
}

#[test]
fn characters_read_as_they_are_seen() {
    for (shown, expected) in [
        ("(10) Tj /H 7 Tf 4 Ts (6) Tj /H 10 Tf 0 Ts ( cells) Tj", "10⁶ cells"),
        ("(10) Tj 4 Ts (-3) Tj", "10⁻³"),
        ("(T) Tj -2.2 Ts (E) Tj 0 Ts (X) Tj", "TEX"),
        ("(pay) Tj /H 8.5 Tf 19 1 Td (15) Tj", "pay 15"),
        ("(2) Tj /H 7 Tf 4 Ts (1.5) Tj", "2^(1.5)"),
        ("(1) Tj /H 7 Tf 4 Ts (st) Tj", "1st"),
        ("/H 7 Tf 4 Ts (1) Tj /H 10 Tf 0 Ts (2020) Tj", "¹2020"),
        ("(H) Tj /H 7 Tf -2 Ts (2) Tj /H 10 Tf 0 Ts (O) Tj", "H₂O"),
        ("(50 ) Tj /S 10 Tf (m) Tj /H 10 Tf (g) Tj", "50 µg"),
        ("(of\\001ce) Tj", "office"),
        ("2 Tc (WIDE TITLE) Tj", "WIDE TITLE"),
        ("[(1) -400 (2) -400 (3) -400 (4)] TJ", "1 2 3 4"),
        ("[(net sum 1) -600 (250)] TJ", "net sum 1\t250"),
        ("[(W) 80 (ord) -250 (gap)] TJ", "Word gap"),
        ("(bill 1100) Tj 0.3 0 Td (bill 1100) Tj", "bill 1100"),
        ("[(caf) -100 (\\264) 433 (e)] TJ", "café"),
        ("/C 10 Tf <53D17968> Tj", "发票"),
        ("(12 \\004) Tj 22 0 Td (\\003) Tj", "ב ג 12"),
        ("/Span << /ActualText (ten) >> BDC (X) Tj EMC", "ten"),
    ] {
        assert_eq!(text(sheet(format!("BT /H 10 Tf 72 600 Td {shown} ET"))), expected);
    }
}

#[test]
fn a_turned_page_reads_the_same() {
    for turn in [90, 180, 270] {
        let content = column(72, 700, &LEFT).concat();
        assert_eq!(text(Sheet { content, entries: format!("/Rotate {turn}") }), LEFT.join("\n"));
    }
}

#[test]
fn a_form_reads_with_its_values_where_they_stand() {
    let widget = |x, y, rest| format!("<< /Subtype /Widget /Rect [{x} {y} {} {}] {rest} >>", x + 14, y + 14);
    let radio = |look| format!("/Parent << /FT /Btn /V /b >> /AP << /N << /{look} 4 0 R >> >>");
    let annotations = [
        widget(110, 696, "/FT /Tx /V <FEFF005A006F00EB>".to_owned()),
        widget(110, 682, "/FT /Btn /AS /Yes".to_owned()),
        widget(110, 668, radio("a")),
        widget(126, 668, radio("b")),
        widget(110, 654, "/FT /Ch /V (pt) /Opt [[(es) (Spain)] [(pt) (Portugal)]]".to_owned()),
        widget(300, 654, "/FT /Tx /V (hidden) /F 2".to_owned()),
        widget(400, 654, "/FT /Tx /V (password) /Ff 8192".to_owned()),
        "<< /Subtype /FreeText /Rect [72 640 200 654] /Contents (Typed) >>".to_owned(),
        "<< /Subtype /Text /Rect [0 0 9 9] /Contents (Check this) >>".to_owned(),
    ];
    let content =
        at(80, 700, "Name ______ Age") + &at(84, 686, "Paid") + &at(84, 672, "Plan") + &at(84, 658, "Land");
    let read = text(Sheet { content, entries: format!("/Annots [{}]", annotations.concat()) });
    let expected = "Name Zoë Age\nPaid ☒\nPlan ☐ ☒\nLand Portugal\nTyped\n\n[Comment: Check this]";
    assert_eq!(read.replace('\t', " "), expected);
}

#[test]
fn a_page_with_no_real_text_is_drawn_or_named() {
    let outlines: String =
        (0..200).map(|at| format!("{} 400 m 90 410 95 410 {} 405 c f ", 80 + at, 85 + at)).collect();
    for content in [
        image(612, 792),
        image(612, 792) + &at(400, 20, "Scanned with a telephone") + &at(72, 770, LEFT[0]),
        image(612, 792) + &column(72, 600, &[LEFT[0]; 30]).concat(),
        image(200, 300) + &at(300, 400, "Received 3 May"),
        outlines + &at(300, 20, "7"),
        "BT /U 10 Tf 72 600 Td <002100220023> Tj ET".to_owned(),
    ] {
        let both = [sheet(at(72, 700, "Cover")), sheet(content)];
        assert_eq!(pages(&both, Attach::Auto).1.iter().map(|it| it.0).collect::<Vec<_>>(), [2]);
        assert_eq!(pages(&both, Attach::Never).0.notes[0], Remark::NoText.note("page 2"));
        assert_eq!(problem(file(&both[1..], ""), Attach::Never), "has no real text, and may be a scan");
    }
}

#[test]
fn a_picture_is_on_white_and_of_a_bounded_size() {
    let (content, pictures) = pages(&[sheet(at(72, 700, "Kept"))], Attach::Always);
    assert_eq!(content.text, "[Page 1]\nKept");
    assert_eq!((pictures[0].1.height(), pictures[0].1.get_pixel(0, 0).0), (1568, [255; 3]));
    assert!(pictures[0].1.pixels().any(|pixel| pixel.0[0] < 100));

    let scan = &pages(&[sheet(image(594, 792))], Attach::Auto).1[0].1;
    assert_eq!((scan.height(), scan.get_pixel(100, 100).0), (400, [128; 3]));

    let strip = Sheet { entries: "/MediaBox [0 0 9000000 20]".into(), ..sheet("") };
    assert_eq!(pages(&[strip], Attach::Always).1[0].1.dimensions(), (1568, 1));
}

#[test]
fn what_is_doubtful_or_left_out_of_a_page_of_text_is_noted() {
    let prose = column(72, 700, &[LEFT, RIGHT].concat()).concat();
    for (content, remark) in [
        (image(60, 60) + &prose, None),
        (format!("q 1 0 0 1 72 720 cm {} Q {prose}", image(150, 40)), None),
        (format!("q 1 0 0 1 72 400 cm {} Q {prose}", image(150, 40)), Some(Remark::LargePicture)),
        (image(300, 400) + &prose, Some(Remark::LargePicture)),
        (image(612, 792) + "3 Tr " + &at(72, 600, "Total due 418.60"), Some(Remark::Ocr)),
        (prose.clone() + "3 Tr " + &at(72, 300, "unseen"), Some(Remark::Invisible)),
        (prose.clone() + &at(900, 300, "beyond"), Some(Remark::OutOfSight)),
        (prose.clone() + "BT /U 10 Tf 72 300 Td <0021> Tj ET", Some(Remark::Unmapped)),
    ] {
        let (content, pictures) = pages(&[sheet(content)], Attach::Auto);
        assert_eq!(content.notes, Vec::from_iter(remark.map(|remark| remark.note("page 1"))));
        assert!(pictures.is_empty());
    }
}

#[test]
fn xfa_forms_and_embedded_files_are_noted() {
    let catalog = "/AcroForm << /XFA [] >> /Names << /EmbeddedFiles << /Names [(a) << >>] >> >>";
    let notes =
        read(file(&[sheet(at(72, 700, "Wait"))], catalog), Attach::Auto, &mut |_, _| {}).ok().unwrap().notes;
    assert!(matches!(&notes[..], [form, files] if form.contains("XFA") && files.contains("embedded")));
}

#[test]
fn damage_loses_only_what_it_touches() {
    let lost = Sheet { entries: "/Contents 99 0 R".into(), ..sheet("") };
    let (content, _) = pages(&[lost.clone(), sheet(at(72, 700, "Kept"))], Attach::Auto);
    assert_eq!(content.text, "[Page 1]\n\n[Page 2]\nKept");
    assert_eq!(content.notes, [Remark::Broken.note("page 1")]);
    assert_eq!(problem(file(&[lost], ""), Attach::Auto), "has no page that can be read");

    let whole = file(&[sheet(at(72, 700, "Kept")), sheet(at(72, 700, "Lost"))], "");
    let cut = whole.windows(7).position(|window| window == b"5 0 obj").unwrap();
    let content = read(whole[..cut].to_vec(), Attach::Auto, &mut |_, _| {}).ok().unwrap();
    assert_eq!(content.text, "[Page 1]\nKept");
    assert!(content.notes[0].contains("cut short") && content.notes[1].contains("1 of its 2 pages"));
    assert_eq!(problem(whole[..30].to_vec(), Attach::Auto), "is cut short, or is not a PDF");
}

#[test]
fn a_changed_byte_in_compressed_text_is_noted() {
    let shown = at(72, 700, "Total 100");
    let length = u16::try_from(shown.len()).unwrap();
    let sum = adler2::adler32_slice(shown.as_bytes()).to_be_bytes();
    for (shown, notes) in
        [(shown.clone(), vec![]), (shown.replace("100", "900"), vec![Remark::Damaged.note("page 1")])]
    {
        // One stored block, which takes the place of a filler.
        let stream =
            [&[0x78, 1, 1][..], &length.to_le_bytes(), &(!length).to_le_bytes(), shown.as_bytes(), &sum]
                .concat();
        let plain = format!(" >>\nstream\n{}", "#".repeat(stream.len()));
        let pdf = String::from_utf8(file(&[sheet("#".repeat(stream.len()))], "")).unwrap();
        let (before, after) = pdf.split_once(&plain).unwrap();
        let pdf =
            [before.as_bytes(), b" /Filter /FlateDecode >>\nstream\n", &stream, after.as_bytes()].concat();
        assert_eq!(read(pdf, Attach::Auto, &mut |_, _| {}).ok().unwrap().notes, notes);
    }
}

#[test]
fn a_file_that_needs_a_password_says_so() {
    let key = "00".repeat(32);
    let lock = format!(
        "/Root 1 0 R /ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{key}> /U <{key}> >>"
    );
    let locked = String::from_utf8(file(&[sheet("")], "")).unwrap().replace("/Root 1 0 R", &lock);
    assert_eq!(problem(locked.into_bytes(), Attach::Auto), "is encrypted");
}

#[test]
fn a_table_keeps_its_columns_on_the_next_page() {
    let first =
        at(72, 700, "Date") + &at(150, 700, "Item") + &at(300, 700, "Debit") + &at(400, 700, "Credit");
    let margin = |y| at(72, y, "Bank") + &at(220, y, "Statement") + &at(500, y, "Sheet 1");
    let second = at(72, 700, "4 May") + &at(150, 700, "Pay") + &at(400, 700, "900");
    let (content, _) = pages(&[sheet(first + &margin(30)), sheet(margin(760) + &second)], Attach::Auto);
    assert!(content.text.ends_with("Bank\tStatement\tSheet 1\n\n4 May\tPay\t\t900"), "{}", content.text);
}

#[test]
fn drawn_rules_and_boxes_are_read() {
    let square = "56 599 10 10 re S ";
    for (drawing, expected) in [
        ("72 603 m 89 603 l S".to_owned(), "~~500~~ 400"),
        ("72 602.5 17 0.6 re f".to_owned(), "~~500~~ 400"),
        ("72 598.5 m 89 598.5 l S".to_owned(), "500 400"),
        ("20 603 m 500 603 l S".to_owned(), "500 400"),
        (square.to_owned(), "☐ 500 400"),
        (format!("{square} 56 599 m 66 609 l 56 609 m 66 599 l S"), "☒ 500 400"),
        (format!("{square} {}", at(58, 600, "X")), "☒ 500 400"),
        (format!("{square} {}", at(58, 600, "7")), "7 500 400"),
        ("56 599 10 10 re f 1 G 58 604 m 60 601 l 64 607 l S 0 G".to_owned(), "☒ 500 400"),
        ("56 599 10 10 re B".to_owned(), "500 400"),
        (format!("{square} 46 599 10 10 re S"), "500 400"),
    ] {
        let read = text(sheet(format!("{drawing} {}", at(72, 600, "500 400"))));
        assert_eq!(read.replace('\t', " "), expected, "{drawing}");
    }
}

#[test]
fn an_image_that_is_too_large_to_draw_is_named() {
    let scan = sheet(image(612, 792).replace("/W 300 /H 400", "/W 13000 /H 13000"));
    assert!(problem(file(&[scan], ""), Attach::Auto).contains("over 150 megapixels"));
}
