//! What a workload gives `repro verify`.

use crate::error::Result;
use crate::target::{Precision, Target};

/// An awkward job on which every engine must match the reference.
pub struct Probe {
    pub name: String,
    /// Whether an engine has anything to show on it. Few probes are for streams or cards, and not all for `tf32`.
    pub suits: fn(Target) -> bool,
    /// Makes the data and the reference's results, which all engines share.
    pub prepare: Box<dyn Fn() -> Result<Check>>,
}

/// Runs an engine, and returns its error as a share of what is allowed. It names the engine's path in the
/// string as soon as that is known, so that a failure shows it too.
pub type Check = Box<dyn Fn(Target, &mut String) -> Result<f64>>;

impl Probe {
    pub fn new<P: 'static>(
        name: impl Into<String>,
        prepare: impl Fn() -> Result<P> + 'static,
        check: fn(&P, Target, &mut String) -> Result<f64>,
    ) -> Self {
        let prepare = move || -> Result<Check> {
            let prepared = prepare()?;
            Ok(Box::new(move |target, path| check(&prepared, target, path)))
        };
        let suits = |target: Target| !target.is_split() && target.precision() == Precision::Fp32;
        Self { name: name.into(), suits, prepare: Box::new(prepare) }
    }
}
