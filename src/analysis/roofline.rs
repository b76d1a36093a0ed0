//! How near an engine comes to the limits measured on its machine.

use super::group::{Clock, Group};
use crate::store::Ceiling;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RooflinePoint {
    pub operations_per_byte: f64,
    pub gflops: f64,
    pub ceiling: Option<Ceiling>,
}

impl RooflinePoint {
    /// The most that the machine allows at this point's intensity, and which limit sets it.
    pub fn attainable(&self) -> Option<(f64, &'static str)> {
        let ceiling = self.ceiling?;
        let fed = ceiling.gigabytes_per_second * self.operations_per_byte;
        Some(if fed < ceiling.gflops { (fed, "memory") } else { (ceiling.gflops, "arithmetic") })
    }
}

impl Group<'_> {
    pub fn gflops(&self) -> Option<f64> {
        let gflops = self.case.operations? / self.seconds(Clock::Compute)? / 1e9;
        (self.is_sound() && gflops.is_finite()).then_some(gflops)
    }

    pub fn roofline(&self) -> Option<RooflinePoint> {
        // Times pooled from several machines stand under no one machine's ceiling.
        let machine = self.machine.filter(|machine| self.finished().all(|trial| trial.machine == machine.id));
        let ceiling = machine.and_then(|machine| machine.ceilings.get(&self.device.name)).copied();
        Some(RooflinePoint {
            operations_per_byte: self.case.operations? / self.case.bytes.filter(|&bytes| bytes > 0.0)?,
            gflops: self.gflops()?,
            ceiling: ceiling.filter(|ceiling| ceiling.gflops > 0.0 && ceiling.gigabytes_per_second > 0.0),
        })
    }
}
