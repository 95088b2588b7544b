//! Finding a column by its name.

use unicode_normalization::UnicodeNormalization;

/// The places of `name`: where it stands exactly, or failing that, where it does but for case and outer spaces.
pub(crate) fn places_of<'a>(name: &str, among: impl Iterator<Item = &'a str> + Clone) -> Vec<usize> {
    let places_where = |is_same: &dyn Fn(&str) -> bool| -> Vec<usize> {
        among.clone().enumerate().filter(|(_, other)| is_same(other)).map(|(place, _)| place).collect()
    };
    let exact = places_where(&|other| other == name);
    if exact.is_empty() { places_where(&|other| folded(other).eq(folded(name))) } else { exact }
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    name.trim().nfc().flat_map(char::to_lowercase)
}
