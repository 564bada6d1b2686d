//! Writes the number of a list item.

#[derive(Clone, Copy)]
pub(crate) enum Numerals {
    Digits,
    /// As in a browser: z, aa, ab.
    Letters,
    /// As in Office: z, aa, bb.
    RepeatedLetters,
    Roman,
}

#[rustfmt::skip]
const ROMAN: [(i64, &str); 13] = [
    (1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl"),
    (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"),
];

impl Numerals {
    pub fn write(self, mut number: i64, capitals: bool) -> String {
        let letter = |number: i64| char::from(b'a' + ((number - 1) % 26) as u8);
        let mut text = String::new();
        match self {
            Self::Letters if number > 0 => {
                while number > 0 {
                    text.insert(0, letter(number));
                    number = (number - 1) / 26;
                }
            }
            Self::RepeatedLetters if (1..=780).contains(&number) => {
                text.extend((0..=(number - 1) / 26).map(|_| letter(number)));
            }
            Self::Roman if (1..4000).contains(&number) => {
                for (value, letters) in ROMAN {
                    text += &letters.repeat((number / value) as usize);
                    number %= value;
                }
            }
            _ => text = number.to_string(),
        }
        if capitals { text.to_uppercase() } else { text }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_in_each_style() {
        assert_eq!(Numerals::Letters.write(28, false), "ab");
        assert_eq!(Numerals::RepeatedLetters.write(28, true), "BB");
        assert_eq!(Numerals::Roman.write(1949, false), "mcmxlix");
        assert_eq!(Numerals::Roman.write(i64::MAX, false), i64::MAX.to_string());
        assert_eq!(Numerals::Letters.write(-1, false), "-1");
    }
}
