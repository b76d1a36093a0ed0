//! Which of a file's tensors is which of the network's: by name, or else by shape and order.

use std::collections::BTreeMap;

use crate::nn::Tensor;
use crate::sort;

/// Each tensor's dimensions, by its name.
pub type Held<'a> = BTreeMap<&'a str, Vec<usize>>;

/// The file's name for each of the `expected` tensors, which are each layer's weights and then its biases.
pub fn matched<'a>(expected: &[Tensor], held: &Held<'a>) -> Result<Vec<&'a str>, String> {
    let fault = match by_name(expected, held) {
        Ok(names) => return Ok(names),
        Err(fault) => fault,
    };
    by_shape(expected, held).unwrap_or(Err(fault)).map_err(|fault| {
        let wanted = Vec::from_iter(expected.iter().map(|tensor| format!("{} {:?}", tensor.name, tensor.dimensions)));
        let held = Vec::from_iter(held.iter().map(|(name, dimensions)| format!("{name} {dimensions:?}")));
        format!("{fault}\n  the network expects: {}\n  the file holds:      {}", wanted.join(", "), held.join(", "))
    })
}

fn by_name<'a>(expected: &[Tensor], held: &Held<'a>) -> Result<Vec<&'a str>, String> {
    if held.len() > expected.len() {
        return Err("holds tensors that the network has no place for".into());
    }
    let find = |Tensor { name, dimensions, .. }: &Tensor| match held.get_key_value(name.as_str()) {
        Some((&name, found)) if found == dimensions => Ok(name),
        Some((_, found)) => Err(format!("`{name}` is {found:?}, and should be {dimensions:?}")),
        None => Err(format!("has no tensor `{name}`, and its layers' shapes are not the network's")),
    };
    expected.iter().map(find).collect()
}

/// `None` if the shapes do not fit. The file sorts its tensors by name, so only numbers in names give an order.
fn by_shape<'a>(expected: &[Tensor], held: &Held<'a>) -> Option<Result<Vec<&'a str>, String>> {
    let layer = |(&weight, dimensions): (&&'a str, &Vec<usize>)| {
        let (&bias, units) = held.get_key_value(format!("{}bias", weight.strip_suffix("weight")?).as_str())?;
        (units[..] == *dimensions.get(..1)?).then_some([weight, bias])
    };
    let mut layers = Vec::from_iter(held.iter().filter_map(layer));
    if 2 * layers.len() != held.len() || held.len() != expected.len() {
        return None;
    }
    sort::by_key(&mut layers, |[weight, _]| words_and_numbers(weight));
    let (mut names, mut rivals) = (Vec::new(), None);
    for tensor in expected.iter().step_by(2) {
        let fits = |[weight, _]: &[&str; 2]| held[weight] == tensor.dimensions;
        let taken = layers.remove(layers.iter().position(fits)?);
        let is_unordered = |[other, _]: &&[&str; 2]| words_and_numbers(other).0 != words_and_numbers(taken[0]).0;
        rivals =
            rivals.or(layers.iter().filter(|layer| fits(layer)).find(is_unordered).map(|other| (taken[0], other[0])));
        names.extend(taken);
    }
    Some(match rivals {
        None => Ok(names),
        Some((one, other)) => Err(format!(
            "`{one}` and `{other}` have one shape, and their names do not say which comes first; number the layers"
        )),
    })
}

fn words_and_numbers(name: &str) -> (String, Vec<u64>) {
    let is_digit = |letter: char| letter.is_ascii_digit();
    (
        name.replace(is_digit, ""),
        name.split(|letter| !is_digit(letter)).filter_map(|digits| digits.parse().ok()).collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;
    use crate::nn::{Layer, Network};

    /// The order in which a 4-3-3-3-2 network takes layers of its shapes that have these names.
    fn order(layers: [&str; 4]) -> Result<Vec<String>, String> {
        let expected =
            Network::new(Shape::flat(4), &[3, 3, 3, 2].map(|units| Layer::Dense { units })).unwrap().tensors();
        let names = layers.map(|layer| ["weight", "bias"].map(|part| format!("{layer}.{part}"))).concat();
        let held =
            names.iter().zip(&expected).map(|(name, tensor)| (name.as_str(), tensor.dimensions.clone())).collect();
        Ok(matched(&expected, &held)?.iter().step_by(2).map(|name| name.replace(".weight", "")).collect())
    }

    #[test]
    fn layers_of_one_shape_go_by_their_numbers() {
        for layers in [["0", "1", "2", "3"], ["stem", "fc9", "fc10", "head"], ["z", "net.1.0", "net.1.2", "a"]] {
            assert_eq!(order(layers).unwrap(), layers);
        }
    }

    #[test]
    fn two_ways_to_match_are_refused() {
        assert!(order(["first", "second", "third", "last"]).unwrap_err().contains("which comes first"));
    }
}
