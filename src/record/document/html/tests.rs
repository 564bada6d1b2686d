use super::*;

#[track_caller]
fn reads(cases: &[(&str, &str)]) {
    for (html, expected) in cases {
        assert_eq!(read(html).unwrap().text, *expected, "{html}");
    }
}

#[test]
fn ordinary_text_has_no_escapes_or_emphasis() {
    reads(&[
        ("<h2>Q&amp;A</h2><p>a_b <b>2</b>*3\n [x]&nbsp;y<br>z", "## Q&A\n\na_b 2*3 [x] y\nz"),
        ("See<a href='/a'> this </a>and <a href='#b'>that</a>.", "See [this](/a) and that."),
        ("<pre>if a:\n  b</pre><script>go()</script>", "```\nif a:\n  b\n```"),
        ("<div style='display:flex'><span>1</span><span>50</span></div>", "1 50"),
        ("<ol type=a start=3><li><p>x</p><li value=9>y<ul><li>z</ul></ol>", "c. x\n\ni. y\n  - z"),
        ("<ol reversed><li>x<li>y</ol>", "2. x\n1. y"),
    ]);
}

#[test]
fn quantities_keep_their_meaning() {
    reads(&[
        ("10<sup>-<b>6</b></sup> H<sub>2</sub>O 2<sup>n+1</sup> 21<sup>st</sup>", "10⁻⁶ H₂O 2^(n+1) 21st"),
        ("<style>.u{vertical-align:super}</style>10<span class=u>6</span>", "10⁶"),
        ("10<span style='position:relative;top:-.5em'>6</span>", "10⁶"),
        ("10<span style='vertical-align:4pt'>6</span>", "10⁶"),
        ("$19<span style='font-size:60%;vertical-align:top'>99</span>", "$19⁹⁹"),
        ("50 <font face=Symbol>m</font>g", "50 µg"),
        ("<s>10<sup>2</sup></s> 5 <i style='TEXT-DECORATION: red line-through'>4</i>", "~~10²~~ 5 ~~4~~"),
        ("2<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "2 1/2"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac><msup><mi>x</mi><mn>2</mn></msup></math>", "(1/2)x²"),
        ("<math><semantics><msqrt><mn>2</mn></msqrt><annotation>tex</annotation></semantics></math>", "√(2)"),
    ]);
}

#[test]
fn forms_show_their_state() {
    reads(&[
        ("<input type=checkbox checked>Yes<input type=radio value=no>No", "☒ Yes ☐ No"),
        ("<input type=checkbox checked style='display:none'>Yes", "☒ Yes"),
        ("<select><option>Red<option selected>Green</select><select><option>S<option>M</select>", "Green S"),
        ("<select><option value=''>Choose<option>Red</select>", "[blank]"),
        ("<input value=Leeds><input placeholder=York><input type=hidden value=x>", "Leeds [blank]"),
        ("<textarea>Late</textarea><input type=password value=secret>", "Late ••••"),
    ]);
}

#[test]
fn hidden_text_is_left_out_and_noted() {
    let sheet =
        "<style><!-- /* } */ .a{background:url(x;y);display:none} .a.on{display:inline} #b .c{display:none}
        @media print{.p{display:none}} @media (min-width:40em){.wide{display:inline}}
        b:is(.q,.r,.s),.last{display:none} --></style>";
    for hidden in [
        "<i hidden>no</i>",
        "<i style='DISPLAY: None !important'>no</i>",
        "<i style='visibility:hidden'>no</i>",
        "<i class='x a'>no</i>",
        "<i id=b><b class=c>no</b></i>",
        "<i class=last>no</i>",
    ] {
        let content = read(&format!("{sheet}yes{hidden}")).unwrap();
        assert_eq!(
            (&*content.text, content.notes),
            ("yes", vec!["hidden text is left out".into()]),
            "{hidden}"
        );
    }
    for class in ["a on", "c", "p", "r", "a wide"] {
        assert_eq!(read(&format!("{sheet}<i class='{class}'>yes</i>")).unwrap().text, "yes", "{class}");
    }
}

#[test]
fn pictures_are_counted_and_their_data_is_dropped() {
    let content =
        read("Hi<img alt=Logo src='data:image/png;base64,AAAA'><img src=a.png><img alt=''>").unwrap();
    assert_eq!(content.text, "Hi [picture: Logo]");
    assert_eq!(content.notes, ["2 pictures are left out"]);
    assert_eq!(read("<img alt=Scan src=a.png>").unwrap().text, "");
}

#[test]
fn each_value_stays_under_its_heading() {
    reads(&[
        (
            "<table><tr><td colspan=3>Stock<tr><th>Depot<th>In<th>Out<tr><td rowspan=0>North<td>a|b<td>2
            <tr><td colspan=2>55<tfoot><tr><td>All<td><td><p>1<p>200</table>",
            "Stock\n\n| Depot | In | Out |\n| --- | --- | --- |\n| North | a\\|b | 2 |\n\
            | North | 55 | 55 (same cell) |\n| All |  | 1; 200 |",
        ),
        (
            "<table><tr><td>A<td>B<tr><td>x<td>see<table><tr><td>C<td>D</table></table>",
            "| A | B |\n| --- | --- |\n| x | see [inner table 1] |\n\n[inner table 1]\n| C | D |\n| --- | --- |",
        ),
        ("<table><tr><td>&nbsp;<td><h1>Only</h1><p>layout</table>", "# Only\n\nlayout"),
    ]);
}

#[test]
fn absurd_input_is_bounded() {
    let spans = read(&format!("<table>{}", "<tr><td colspan=999999 rowspan=999999>x".repeat(3000))).unwrap();
    assert!(spans.text.len() < 1 << 20 && spans.notes[0].starts_with("merged cells"), "{:?}", spans.notes);
    let rules = format!("<style>p {}{{display:none}}</style>{}x", "div ".repeat(20), "<div>".repeat(60));
    assert!(read(&rules).unwrap().notes[0].contains("too many style rules"));
    let rules = format!("<style>{}i{{display:none}}</style>x", "b,".repeat(200_000));
    assert!(read(&rules).unwrap().notes[0].contains("too many style rules"));
    let chain =
        format!("<style>{}b{{display:none}}</style>{}x", "b+".repeat(20_000), "<b></b>".repeat(20_001));
    assert_eq!(read(&chain).unwrap().text, "x");
    assert!(read(&"<div>".repeat(600)).unwrap_err().problem.contains("nested"));
    for tags in ["<div>", "<ul><li>", "<table><tbody><tr><td>", "<math><mrow>", "<pre>"] {
        let html = tags.repeat(252 / tags.matches('<').count()) + "core";
        assert!(shallow_markdown(&html, 256).unwrap().contains("core"), "{tags}");
    }
}

#[test]
fn rows_of_headings_become_one() {
    let folded = "| Item | 2023 Debit | 2023 Credit |\n| --- | --- | --- |\n| Rent | 5 |  |";
    reads(&[
        (
            "<table><tr><th rowspan=2>Item<th colspan=2>2023<tr><th>Debit<th>Credit<tr><th>Rent<td>5<td>",
            folded,
        ),
        (
            "<table><thead><tr><td><td colspan=2>2023<tr><td>Item<td>Debit<td>Credit<tbody><tr><td>Rent<td>5",
            folded,
        ),
        ("<table><tr><th>A<th>B<tr><th>C<td><tr><td>1<td>2", "| A | B |\n| --- | --- |\n| C |  |\n| 1 | 2 |"),
    ]);
}

#[test]
fn text_from_styles_and_components_is_read() {
    reads(&[
        (
            r#"<style>.a::before{content:"NOT; "}.a:after{content:'\2713 !'}</style><p class=a>paid"#,
            "NOT; paid✓!",
        ),
        (
            "<style>p::after{content:'x'}.a::after{content:none}p:hover::before{content:'y'}</style><p class=a>z",
            "z",
        ),
        (
            "<div><template shadowrootmode=open>Due <slot>0</slot> EUR<template>no</template></template>99</div>",
            "Due 99 EUR",
        ),
    ]);
}
