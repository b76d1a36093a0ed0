use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{outputs_of, refusal_of, shared_answers, shared_path};

fn offsets(toml: &str) -> Vec<i64> {
    bytemuck::pod_collect_to_vec(&outputs_of::<StringMatch>(toml)[0])
}

fn in_file(text: &[u8], pattern: &[u8]) -> Vec<i64> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    offsets(&format!("data.path = '{}'\nparameters.pattern = {pattern:?}", file.path().display()))
}

#[test]
#[ignore = "needs REPRO_SHARED_DATA"]
fn shared_data_prose_and_dna_agree_with_python() {
    for (file, answers) in shared_answers("text")["files"].as_object().unwrap() {
        for answer in answers["patterns"].as_array().unwrap() {
            let found =
                offsets(&format!("{}parameters.pattern = {}", shared_path(&format!("text/{file}")), answer["pattern"]));
            let ours =
                serde_json::json!([found.len(), found[..found.len().min(3)], found.last(), found.iter().sum::<i64>()]);
            assert_eq!(ours, serde_json::json!(["count", "first", "last", "sum_of_offsets"].map(|key| &answer[key])));
        }
    }
}

#[test]
fn overlapping_matches_are_all_found() {
    assert_eq!(in_file(b"abababcaba", b"aba"), [0, 2, 7]);
}

#[test]
fn a_match_across_any_border_is_found_once() {
    for (length, back) in [(2, 1), (9, 1), (9, 8), (3000, 1500)] {
        let (pattern, mut text) = (Vec::from_iter((0..length).map(|at| (1 + at % 251) as u8)), vec![0; 300_000]);
        let places = [1 << 12, 1 << 15, 1 << 18, text.len() + back - length].map(|border| border - back);
        places.iter().for_each(|&at| text[at..][..length].copy_from_slice(&pattern));
        assert_eq!(in_file(&text, &pattern), places.map(|at| at as i64));
    }
}

#[test]
fn a_bad_pattern_is_refused() {
    for (toml, message) in [
        ("", "lacks the key `pattern`"),
        ("parameters.pattern = ''", "must have 1 to 65536 bytes, not 0"),
        ("parameters.pattern = [256]", "a list of bytes from 0 to 255"),
    ] {
        let refusal = refusal_of::<StringMatch>(toml);
        assert!(refusal.contains(message), "{refusal}");
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn engines_agree_on_repetitive_text(text in "[ab]{1,700}", pattern in "a{0,9}[ab]{1,4}") {
        let expected = (0..text.len()).filter(|&at| text[at..].starts_with(&pattern)).map(|at| at as i64);
        prop_assert_eq!(in_file(text.as_bytes(), pattern.as_bytes()), Vec::from_iter(expected));
    }
}
