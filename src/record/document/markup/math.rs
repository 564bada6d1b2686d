//! Writes an equation on one line, from Office's markup (OMML) or from MathML.

use super::{Element, Shift};

pub(crate) fn from_office(element: &Element) -> String {
    let part = |name| element.at(name).map(from_office).unwrap_or_default();
    let each = |name, gap| element.all(name).map(from_office).collect::<Vec<_>>().join(gap);
    let setting = |name, default| element.value(&format!("{}Pr/{name}", element.name)).unwrap_or(default);
    match &*element.name {
        "t" => element.all_text(),
        "del" | "moveFrom" => String::new(),
        "r" if element.has_on("rPr/vanish") => String::new(),
        "f" if setting("type", "") == "noBar" => format!("{}; {}", part("num"), part("den")),
        "f" => fraction(&part("num"), &part("den")),
        "sSup" | "sSub" | "sSubSup" => scripts(&base(&part("e")), &part("sub"), &part("sup")),
        "sPre" => scripts("", &part("sub"), &part("sup")) + &part("e"),
        "limLow" => scripts(&part("e"), &part("lim"), ""),
        "limUpp" => scripts(&part("e"), "", &part("lim")),
        "nary" => scripts(setting("chr", "∫"), &part("sub"), &part("sup")) + " " + &part("e"),
        "rad" => root(&part("deg"), &part("e")),
        "d" => [setting("begChr", "("), &each("e", setting("sepChr", "|")), setting("endChr", ")")].concat(),
        "func" => part("fName") + " " + &grouped(&part("e")),
        "acc" => grouped(&part("e")) + setting("chr", "\u{302}"),
        "bar" => grouped(&part("e")) + if setting("pos", "") == "top" { "\u{305}" } else { "\u{332}" },
        "m" => format!("[{}]", each("mr", "; ")),
        "mr" => each("e", ", "),
        "eqArr" => each("e", "; "),
        "oMathPara" => each("oMath", "; "),
        _ => row(element.elements().map(|child| (child.is("f"), from_office(child)))),
    }
}

pub(crate) fn from_mathml(element: &Element) -> String {
    let part = |index| element.elements().nth(index).map(from_mathml).unwrap_or_default();
    let each = |gap| element.elements().map(from_mathml).collect::<Vec<_>>().join(gap);
    let setting = |name, default| element.get(name).unwrap_or(default);
    match &*element.name {
        "" => element.text.trim().replace('\u{2061}', " ").replace(['\u{2062}', '\u{2063}', '\u{2064}'], ""),
        "annotation" | "annotation-xml" | "mphantom" => String::new(),
        "mspace" => " ".into(),
        "mtext" => element.all_text(),
        "mfrac" if setting("linethickness", "").trim_end_matches(char::is_alphabetic) == "0" => each("; "),
        "mfrac" => fraction(&part(0), &part(1)),
        "msup" => scripts(&base(&part(0)), "", &part(1)),
        "mover" => scripts(&grouped(&part(0)), "", &part(1)),
        "msub" | "munder" | "msubsup" | "munderover" => scripts(&base(&part(0)), &part(1), &part(2)),
        "mmultiscripts" => multiscripts(element),
        "mroot" => root(&part(1), &part(0)),
        "mfenced" => [setting("open", "("), &each(", "), setting("close", ")")].concat(),
        "mtable" => format!("[{}]", each("; ")),
        "mtr" | "mlabeledtr" => each(", "),
        name => {
            let content = row(element.children.iter().map(|child| (is_fraction(child), from_mathml(child))));
            if name == "msqrt" { root("", &content) } else { content }
        }
    }
}

fn is_fraction(element: &Element) -> bool {
    let mut inner = element.elements();
    let is_wrapper = element.is("mrow") || element.is("mstyle");
    element.is("mfrac") || (is_wrapper && inner.next().is_some_and(is_fraction) && inner.next().is_none())
}

fn multiscripts(element: &Element) -> String {
    let parts: Vec<_> = element.elements().collect();
    let Some((base, rest)) = parts.split_first() else { return String::new() };
    let pair = |pair: &[&Element]| {
        let part = |index: usize| pair.get(index).map(|it| from_mathml(it)).unwrap_or_default();
        scripts("", &part(0), &part(1))
    };
    let mut sides = rest.split(|part| part.is("mprescripts")).map(|side| side.chunks(2).map(pair).collect());
    let [after, before]: [String; 2] = [(); 2].map(|()| sides.next().unwrap_or_default());
    before + &from_mathml(base) + &after
}

/// Joins terms, each with whether it is a fraction. A fraction that touches a term is bracketed, since 1/2 then x
/// is not 1/2x. After a whole number it is set apart: 2 1/2.
fn row(terms: impl Iterator<Item = (bool, String)>) -> String {
    let mut terms = terms.filter(|(_, term)| !term.is_empty()).peekable();
    let mut text = String::new();
    while let Some((is_fraction, term)) = terms.next() {
        let starts_term = |first: char| first.is_alphanumeric() || "(√".contains(first);
        let touches_next = terms.peek().is_some_and(|(_, next)| next.starts_with(starts_term));
        if is_fraction && touches_next && !term.contains(';') {
            text += &format!("({term})");
            continue;
        }
        let joins_digits = text.ends_with(char::is_numeric) && term.starts_with(|c: char| c.is_ascii_digit());
        if (is_fraction && text.ends_with(char::is_alphanumeric)) || (joins_digits && term.contains('/')) {
            text.push(' ');
        }
        text += &term;
    }
    text
}

fn fraction(above: &str, below: &str) -> String {
    format!("{}/{}", grouped(above), grouped(below))
}

fn root(degree: &str, of: &str) -> String {
    format!("{}√({of})", Shift::Up.apply(degree))
}

fn scripts(base: &str, below: &str, above: &str) -> String {
    [base, &Shift::Down.apply(below), &Shift::Up.apply(above)].concat()
}

/// A name such as `sin` needs no brackets before a script.
fn base(text: &str) -> String {
    if text.chars().all(char::is_alphanumeric) { text.into() } else { grouped(text) }
}

/// Brackets all but one number, one sign, or what is bracketed already.
fn grouped(text: &str) -> String {
    let text = text.trim();
    let inside = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let is_single = text.chars().count() < 2 || text.chars().all(|it| it.is_ascii_digit() || it == '.');
    if is_single || inside.is_some_and(|inside| !inside.contains(')')) {
        text.into()
    } else {
        format!("({text})")
    }
}
