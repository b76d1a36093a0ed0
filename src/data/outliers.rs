//! A column's mean and deviation, and the rare value that would make them useless.

/// A value is an outlier this many interquartile ranges from the median.
const FAR: f32 = 1000.0;
/// Outliers are clipped only if they multiply the deviation by this.
const FLATTENING: f64 = 100.0;
/// And only if at most one row in this many has one, or a single row.
const RARE: usize = 50;
/// Fewer rows do not show what is usual.
const FEWEST_ROWS: usize = 20;

/// The mean and the standard deviation. A constant has nothing to scale, so its deviation is 1.
pub fn moments(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let (count, first) = (values.clone().count() as f64, values.clone().next().unwrap_or(0.0));
    let mean = first + values.clone().map(|value| value - first).sum::<f64>() / count;
    let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    (mean, if variance > 0.0 { variance.sqrt() } else { 1.0 })
}

/// A code such as 99999 among readings near 20 would leave them all but equal once normalised. In these `rows`, such
/// a value becomes the nearest usual one. Returns what was done, to follow the column's name.
pub fn clip(column: &mut [f32], stride: usize, rows: &[usize]) -> Option<String> {
    let mut values = Vec::from_iter(rows.iter().map(|row| column[row * stride]));
    if values.len() < FEWEST_ROWS {
        return None;
    }
    let [low, median, high] =
        [1, 2, 3].map(|part| *values.select_nth_unstable_by(part * rows.len() / 4, f32::total_cmp).1);
    let (usual, far): (Vec<f32>, Vec<f32>) =
        values.iter().partition(|value| (*value - median).abs() <= FAR * (high - low));
    let deviation = |values: &[f32]| moments(values.iter().map(|&value| value.into())).1;
    let example = far.first().filter(|_| high > low && far.len() <= (rows.len() / RARE).max(1))?;
    if deviation(&values) < FLATTENING * deviation(&usual) {
        return None;
    }
    let (least, most) =
        usual.iter().fold((median, median), |(least, most), &value| (least.min(value), most.max(value)));
    rows.iter().for_each(|row| column[row * stride] = column[row * stride].clamp(least, most));
    Some(format!(
        "lies from {least} to {most} but for {} of its training rows, such as {example}, which would flatten the rest under \
         `normalise` and so is clipped to that range; to keep it, give `normalise` its `mean` and `deviation`",
        far.len()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rare_value_that_flattens_the_training_rows_is_clipped() {
        let clipped = |usual: fn(usize) -> f32, far: &[(usize, f32)]| {
            let mut column = Vec::from_iter((0..50).map(usual));
            far.iter().for_each(|&(row, value)| column[row] = value);
            clip(&mut column, 1, &Vec::from_iter(0..40));
            column[far[0].0]
        };
        let readings = |row: usize| 20.0 + (row % 5) as f32;
        assert_eq!(clipped(readings, &[(3, 99999.0)]), 24.0);
        assert_eq!(clipped(readings, &[(3, -99999.0)]), 20.0);
        assert_eq!(clipped(readings, &[(3, 999.0)]), 999.0);
        assert_eq!(clipped(readings, &[(45, 99999.0), (3, 99999.0)]), 99999.0);
        assert_eq!(clipped(readings, &[(3, 99999.0), (4, 99999.0)]), 99999.0);
        assert_eq!(clipped(|_| 0.0, &[(3, 99999.0)]), 99999.0);
    }
}
