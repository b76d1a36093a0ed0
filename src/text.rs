//! A user's words and names, made fit for messages, spreadsheets and file names.

use std::path::Path;

use sha2::{Digest, Sha256};

/// Two names and a suffix must fit the usual limit of 255 bytes.
const LONGEST_FILE_NAME: usize = 110;
const HASH_BYTES: usize = 8;

/// The last part of a path.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Text that neither breaks a line nor steers the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// The remedy for a word that is none of `valid`: the nearest of them if one is near, else the list.
pub fn suggest(word: &str, valid: &[impl AsRef<str>]) -> String {
    const NEAR: f64 = 0.75;
    const LISTED: usize = 20;
    let word = word.to_lowercase();
    let names = || valid.iter().map(AsRef::as_ref);
    let likeness = |name: &str| strsim::jaro_winkler(&word, name).max(strsim::normalized_levenshtein(&word, name));
    let nearest = names().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        None => "there is none to choose from".into(),
        Some((likeness, name)) if likeness >= NEAR => format!("did you mean `{name}`?"),
        Some(_) => {
            let listed: Vec<String> = names().take(LISTED).map(|name| format!("`{name}`")).collect();
            format!("use one of {}{}", listed.join(", "), if valid.len() > LISTED { ", …" } else { "" })
        }
    }
}

/// A command line as a POSIX shell would take it, for people to read or paste.
pub fn quoted(words: &[String]) -> String {
    let quote = |word: &String| {
        let is_plain = |character: char| character.is_alphanumeric() || "_-+.,/:@=".contains(character);
        // zsh expands a word that starts with `=`.
        if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_plain) {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    printable(&words.iter().map(quote).collect::<Vec<_>>().join(" "))
}

/// A text cell that no spreadsheet runs as a formula. Not for numbers, which stay plain.
pub fn csv_cell(text: &str) -> String {
    if hides_formula(text) { format!("'{text}") } else { text.to_owned() }
}

/// The inverse of [`csv_cell`].
pub fn from_csv_cell(cell: &str) -> String {
    cell.strip_prefix('\'').filter(|rest| hides_formula(rest)).unwrap_or(cell).to_owned()
}

/// Looks past leading apostrophes, so that text which already looks guarded survives a round trip.
fn hides_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
}

/// One path component, different for different names. Ordinary names are unchanged; whatever a
/// path or a command line would interpret is percent-encoded.
pub fn file_name(name: &str) -> String {
    if name.is_empty() {
        return "%".to_owned();
    }
    let mut safe = String::new();
    for (at, character) in name.char_indices() {
        let is_last = at + character.len_utf8() == name.len();
        let is_unsafe = character.is_control()
            || r#"/\:*?"<>|%"#.contains(character)
            || (at == 0 && ".- ".contains(character))
            || (is_last && ". ".contains(character));
        if is_unsafe {
            let mut utf8 = [0; 4];
            safe.extend(character.encode_utf8(&mut utf8).bytes().map(|byte| format!("%{byte:02X}")));
        } else {
            safe.push(character);
        }
    }
    if safe.len() > LONGEST_FILE_NAME {
        while safe.len() > LONGEST_FILE_NAME - 2 * HASH_BYTES - 2 {
            safe.pop();
        }
        // No encoded name holds "%~", so a shortened name cannot equal a whole one.
        safe.push_str("%~");
        safe.extend(Sha256::digest(name).iter().take(HASH_BYTES).map(|byte| format!("{byte:02x}")));
    }
    safe
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn formulas_are_guarded_and_other_text_is_not() {
        assert_eq!(csv_cell("=1+1"), "'=1+1");
        assert_eq!(csv_cell("@cmd"), "'@cmd");
        assert_eq!(csv_cell("online,filters=6"), "online,filters=6");
        assert_eq!(csv_cell("'tis"), "'tis");
    }

    #[test]
    fn a_shown_command_is_safe_to_paste() {
        let words = ["training.epochs=2", "it's $(here)", "", "=a", "a\nb"].map(String::from);
        assert_eq!(quoted(&words), "training.epochs=2 'it'\\''s $(here)' '' '=a' 'a\u{fffd}b'");
    }

    #[test]
    fn ordinary_names_are_unchanged() {
        for name in ["online,filters=6", "cpu-4", "卷积神经网络", "learning_rate=0.5", "two words"] {
            assert_eq!(file_name(name), name);
        }
    }

    #[test]
    fn long_names_are_shortened_and_stay_apart() {
        let [first, second] = ["a", "b"].map(|end| file_name(&("网".repeat(100) + end)));
        assert!(first.len() <= LONGEST_FILE_NAME);
        assert_ne!(first, second);
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn cells_round_trip(text in "['=+@a\t-]{0,5}") {
            let cell = csv_cell(&text);
            prop_assert!(!cell.starts_with(['=', '+', '-', '@', '\t']), "{cell}");
            prop_assert_eq!(from_csv_cell(&cell), text);
        }

        #[test]
        fn a_file_name_is_one_component_of_its_own(a in "[./%2EF<]{0,4}", b in "[./%2EF<]{0,4}") {
            let name = file_name(&a);
            let components: Vec<_> = Path::new(&name).components().collect();
            prop_assert!(matches!(components[..], [Component::Normal(_)]), "{name}");
            prop_assert_eq!(name == file_name(&b), a == b);
        }
    }
}
