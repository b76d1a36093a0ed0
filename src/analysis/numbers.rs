//! Numbers as people read them: few digits, with their units.

use super::Estimate;

/// At least `digits` significant digits, with thousands grouped.
pub fn significant(value: f64, digits: usize) -> String {
    if !value.is_finite() {
        return "not a number".to_owned();
    }
    if value == 0.0 {
        return "0".to_owned();
    }
    let sign = if value < 0.0 { "−" } else { "" };
    let scientific = format!("{:.*e}", digits - 1, value.abs());
    let exponent: i32 = scientific.rsplit('e').next().and_then(|exponent| exponent.parse().ok()).unwrap_or(0);
    if !(-5..10).contains(&exponent) {
        return format!("{sign}{scientific}");
    }
    let mut text = format!("{:.*}", (digits as i32 - 1 - exponent).max(0) as usize, value.abs());
    let whole_digits = text.find('.').unwrap_or(text.len());
    for at in (1..whole_digits).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    format!("{sign}{text}")
}

/// Up to `digits` significant digits, with no trailing zeros: for figures that someone chose.
pub fn trimmed(value: f64, digits: usize) -> String {
    let text = significant(value, digits);
    let (mantissa, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    let mantissa = if mantissa.contains('.') { mantissa.trim_end_matches('0').trim_end_matches('.') } else { mantissa };
    format!("{mantissa}{exponent}")
}

/// Two significant digits even of a whole number, for figures that are estimates.
pub fn roughly(value: f64) -> String {
    trimmed(format!("{value:.1e}").parse().unwrap_or(value), 2)
}

pub fn score(value: f64) -> String {
    // Nine digits or more would claim a precision that no measure has.
    if (1e8..f64::INFINITY).contains(&value) { format!("{value:.3e}") } else { significant(value, 4) }
}

pub fn ratio(value: f64) -> String {
    significant(value, if value < 0.1 { 2 } else { 3 }) + "×"
}

pub fn delta(value: f64) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, trimmed(value, 3))
}

pub fn percent(share: f64) -> String {
    trimmed(100.0 * share, 2) + "%"
}

pub fn duration(seconds: f64) -> String {
    let (value, unit) = in_time_unit(seconds);
    format!("{} {unit}", significant(value, 3))
}

pub fn in_time_unit(seconds: f64) -> (f64, &'static str) {
    // From 0.9995 up, three digits round to 1.00 of the larger unit.
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let fits = units.into_iter().find(|(size, _)| seconds == 0.0 || seconds.abs() >= 0.9995 * size);
    let (size, unit) = fits.unwrap_or((1e-9, "ns"));
    (seconds / size, unit)
}

pub fn bytes(bytes: f64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    let (size, unit) = units.into_iter().find(|&(size, _)| bytes >= f64::from(size)).unwrap_or((1, "B"));
    format!("{} {unit}", trimmed(bytes / f64::from(size), 3))
}

/// `6.1× to 8.2×`, or why there is no interval.
pub fn interval(estimate: &Estimate, show: impl Fn(f64) -> String) -> String {
    match estimate.interval {
        Some((low, high)) => format!("{} to {}", show(low), show(high)),
        None => format!("{}, no interval", counted(estimate.count, "seed")),
    }
}

/// The lowest and highest of some values, or one figure if they read the same.
pub fn span(values: impl IntoIterator<Item = f64>, show: impl Fn(f64) -> String) -> Option<String> {
    let ends = values.into_iter().map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
    let (low, high) = (show(ends.0), show(ends.1));
    Some(if low == high { low } else { format!("{low} to {high}") })
}

/// `1.64–117×`. The dash tells a range over cases from an interval, which reads `6.1× to 8.2×`.
pub fn ratio_span(values: impl IntoIterator<Item = f64>) -> Option<String> {
    span(values, ratio).map(|span| span.replace("× to ", "–"))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `a, b and c`.
pub fn list(items: &[impl AsRef<str>]) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// A label without its opening capital, unless it opens with an abbreviation.
pub fn mid_sentence(label: &str) -> String {
    let mut characters = label.chars();
    match (characters.next(), characters.clone().next()) {
        (Some(first), Some(second)) if second.is_lowercase() => first.to_lowercase().chain(characters).collect(),
        _ => label.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_moves_to_the_next_digit_or_unit() {
        assert_eq!(ratio(9.996), "10.0×");
        assert_eq!(ratio(1234.5678), "1,235×");
        assert_eq!(ratio(999.7), "1,000×");
        assert_eq!(duration(0.99996), "1.00 s");
        assert_eq!(duration(1.4e-6), "1.40 µs");
    }

    #[test]
    fn chosen_figures_lose_their_zeros_and_keep_their_size() {
        assert_eq!(trimmed(100.0, 6), "100");
        assert_eq!(roughly(259_554.0), "260,000");
        assert_eq!(trimmed(4e12, 3), "4e12");
        assert_eq!(trimmed(1_234_567.0, 3), "1,234,567");
        assert_eq!([0.05, 0.0, -0.2].map(delta), ["+0.05", "0", "−0.2"]);
    }
}
