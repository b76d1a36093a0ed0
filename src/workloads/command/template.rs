//! Placeholders such as `{seed}` in a command's arguments.

use indexmap::IndexMap;

use crate::error::Result;
use crate::settings::Node;
use crate::text::suggest;

pub const SEED: &str = "seed";

/// Linux takes no longer one.
const MAX_ARGUMENT_BYTES: usize = 128 << 10;

pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_numeric()) && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// A case's `[parameters]`, as text.
pub fn parameters(settings: &Node) -> Result<IndexMap<String, String>> {
    let parameter = |(name, node): (&String, &Node)| {
        if name == SEED || !is_name(name) {
            let fault = "a parameter's name is made of letters, digits and `_`, and is not `seed`; rename it";
            return Err(node.key_place.error(fault));
        }
        Ok((name.clone(), node.to_plain_text().ok_or_else(|| node.expected("one value (put several under [sweep])"))?))
    };
    settings.get("parameters").map(Node::entries).transpose()?.into_iter().flatten().map(parameter).collect()
}

/// Replaces each `{name}`. `{{name}}` gives `{name}`, and any other brace is itself.
pub fn fill(word: &str, values: &IndexMap<String, String>) -> Result<String, String> {
    let (mut filled, mut rest) = (String::new(), word);
    while let Some(brace) = rest.find('{') {
        filled += &rest[..brace];
        rest = &rest[brace..];
        let enclosed =
            |open: &str, close: &str| rest.strip_prefix(open)?.split_once(close).filter(|(name, _)| is_name(name));
        rest = if let Some((name, after)) = enclosed("{{", "}}") {
            filled += &format!("{{{name}}}");
            after
        } else if let Some((name, after)) = enclosed("{", "}") {
            filled += values.get(name).ok_or_else(|| {
                let remedy = suggest(name, &Vec::from_iter(values.keys()));
                format!("there is no parameter `{name}` (write {{{{{name}}}}} for the text itself); {remedy}")
            })?;
            if filled.len() > MAX_ARGUMENT_BYTES {
                return Err(format!(
                    "the argument passes the limit of {MAX_ARGUMENT_BYTES} bytes; put the text in a file"
                ));
            }
            after
        } else {
            filled.push('{');
            &rest[1..]
        };
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn fill_with(word: &str, size: &str) -> Result<String, String> {
        fill(word, &IndexMap::from([("size".into(), size.into())]))
    }

    #[test]
    fn only_names_in_braces_are_placeholders() {
        assert_eq!(fill_with("--n={size} {{size}} {print $1} {2} {", "7").unwrap(), "--n=7 {size} {print $1} {2} {");
        assert!(fill_with("{sise}", "7").unwrap_err().contains("did you mean `size`?"));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_value_is_inserted_as_it_is(before in "[{} $→]{0,4}", value in "(\\{size\\}|[{}$;' ]){0,4}") {
            prop_assert_eq!(fill_with(&format!("{before}{{size}}."), &value), Ok(format!("{before}{value}.")));
        }
    }
}
