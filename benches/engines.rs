//! The CPU's kernels, and whole steps of the reference workloads on each engine.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use repro::bench::{self, Case};

fn measure(criterion: &mut Criterion, group: &str, cases: impl IntoIterator<Item = Case>) {
    let mut group = criterion.benchmark_group(group);
    group.sampling_mode(SamplingMode::Flat);
    for Case { name, elements, mut run } in cases {
        group.throughput(Throughput::Elements(elements));
        group.bench_function(name, |bencher| bencher.iter_custom(&mut run));
    }
    group.finish();
}

fn kernels(criterion: &mut Criterion) {
    measure(criterion, "kernels", bench::kernels::cases());
}

fn steps(criterion: &mut Criterion) {
    for workload in bench::networks::workloads() {
        measure(criterion, workload.name, workload.cases());
    }
}

fn searches(criterion: &mut Criterion) {
    for search in bench::humming::searches() {
        measure(criterion, search.name, search.cases());
    }
}

fn fits(criterion: &mut Criterion) {
    for module in bench::bfgs::modules() {
        measure(criterion, module.name, module.cases());
    }
}

fn simple_workloads(criterion: &mut Criterion) {
    for (group, cases) in bench::simple_workloads() {
        measure(criterion, &group, cases);
    }
}

criterion_group! {
    name = engines;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(2));
    targets = kernels, steps, searches, fits, simple_workloads
}
criterion_main!(engines);
