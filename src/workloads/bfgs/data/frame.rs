//! Named columns of numbers.

/// The columns are of one length.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Frame {
    pub names: Vec<String>,
    pub columns: Vec<Vec<f64>>,
}

impl Frame {
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, Vec::len)
    }
}
