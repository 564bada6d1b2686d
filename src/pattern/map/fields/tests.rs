use super::*;

fn no_file(name: &str) -> Result<PathBuf> {
    Err(Error::usage(format!("no {name}")))
}

fn parse(fields: &str) -> Result<Schema> {
    parse_fields(fields, &no_file)
}

fn with_files(fields: &str, files: &[(&str, &str)]) -> Result<Value> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    parse_fields(fields, &|name| Ok(folder.path().join(name)))
        .map(|schema| schema.json()["properties"].clone())
}

#[test]
fn quotes_keep_a_choices_punctuation() {
    let schema =
        parse(r#"a: "reverted?"|"x, y: (z"|don't|'a|b' (in inches, as in 5"), b: [ "x]"|y ]"#).unwrap();
    let fields = &schema.json()["properties"];
    assert_eq!(fields["a"]["enum"], json!(["reverted?", "x, y: (z", "don't", "a|b"]));
    assert_eq!(fields["a"]["description"], r#"in inches, as in 5""#);
    assert_eq!(fields["b"]["items"]["enum"], json!(["x]", "y"]));
}

#[test]
fn objects_nest_and_a_date_must_be_real() {
    let schema = parse("due: date, items: [{name (as written), n: int?}] (all of them)").unwrap();
    assert_eq!(schema.check(&json!({"due": "2024-02-29", "items": [{"name": "a", "n": null}]})), Ok(()));
    assert!(schema.check(&json!({"due": "2023-02-29", "items": []})).is_err());
    assert!(schema.check(&json!({"due": "2024-02-29", "items": [{"name": "a"}]})).is_err());
}

#[test]
fn choices_come_from_a_list_or_a_table_with_or_without_a_header() {
    for (name, text) in [
        ("a.txt", "\u{feff}paid\r\n\r\nreverted? \r\n"),
        ("a.csv", "paid\nreverted?\n"),
        ("a.csv", "Teams\npaid\nreverted?\n"),
        ("a.csv", "paid,it went through\nreverted?,it came back\n"),
        ("a.csv", "kind;Description\npaid;it went through\nreverted?;it came back\n"),
    ] {
        let fields =
            with_files("@all.txt", &[("all.txt", &format!("team: @{name}\nok: bool")), (name, text)])
                .unwrap();
        assert_eq!(fields["team"]["enum"], json!(["paid", "reverted?"]), "{text}");
        let shown = fields["team"]["description"].as_str().unwrap_or_default();
        assert_eq!(shown.contains("reverted?: it came back"), text.contains("came back"));
    }
}

#[test]
fn a_list_of_choices_is_not_taken_for_fields() {
    let choices = String::from_iter((0..30).map(|number| format!("kind_{number}\n")));
    assert!(
        with_files("@a.txt", &[("a.txt", &choices)]).unwrap_err().hint().unwrap().contains("label: @a.txt")
    );
}

#[test]
fn every_form_becomes_its_schema() {
    let schema = parse("a: x | y z, b: [int], c: 1..5, d: no|yes?, e (short, plain), f: 1|2,").unwrap();
    let expected = json!({
        "a": {"type": "string", "enum": ["x", "y z"]},
        "b": {"type": "array", "items": {"type": "integer"}},
        "c": {"type": "integer", "minimum": 1, "maximum": 5},
        "d": {"type": ["string", "null"], "enum": ["no", "yes", null]},
        "e": {"type": "string", "description": "short, plain"},
        "f": {"type": "integer", "enum": [1, 2]},
    });
    assert_eq!(schema.json()["properties"], expected);
}

#[test]
fn a_fault_names_its_field() {
    for (fields, fault) in [
        ("stars: itn", "`stars` has the unknown type `itn`"),
        ("a: str, a: int", "`a` is named twice"),
        ("a: [str", "brackets do not match"),
        ("a: x||y", "`a` has an empty or repeated choice"),
        ("good|bad", "`good|bad` does not start with a name"),
        (" , ", "no field is named"),
    ] {
        let message = parse(fields).unwrap_err().to_string();
        assert!(message.contains(fault), "{message}");
    }
}

#[test]
fn fuzz_fields() {
    let samples = [
        "mood: good|bad?, tags: [str], stars: 1..5",
        "gist: text (short, plain)\nn: [1|2]?\nok: bool, name",
        "items: [{name, due: date?, by: {a: \"x?\"|y}}]",
    ];
    crate::seeded::fuzz_text(&samples, |fields| {
        let Ok(json) = (Parser { locate: &no_file }).object(fields, 0) else { return };
        // What is accepted is a sound schema, and one that some answer fits.
        let schema = Schema::try_from(json.clone()).unwrap();
        schema.check(&example_of(&json)).unwrap();
    });
}

fn example_of(object: &Value) -> Value {
    let example = |field: &Value| match field["type"].as_str() {
        _ if field["enum"].is_array() => field["enum"][0].clone(),
        Some("string") => json!("2024-01-01"),
        Some("integer" | "number") => field.get("minimum").cloned().unwrap_or(json!(0)),
        Some("boolean") => json!(true),
        Some("array") => json!([]),
        Some("object") => example_of(field),
        _ => Value::Null,
    };
    object["properties"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, field)| (name.clone(), example(field)))
        .collect()
}
