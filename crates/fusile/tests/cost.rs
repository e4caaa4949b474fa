//! What the cost model says of real kernels, as a policy sees it.

use fusile::internal::testing::{Config, Tier, configure};
use fusile::kernel::{Body, Kernel};
use fusile::policy::{Choice, Machine, OperationCounts, Policy, Work, set_policy};
use fusile::{Array, DType, arguments, eval, s};
use std::cell::Cell;

#[derive(Clone, Copy, Debug, Default)]
struct Seen {
    iterations: u64,
    cycles: f64,
    bytes: f64,
    skew: f64,
    is_guess: bool,
    operations: OperationCounts,
}

thread_local! {
    static COSTLIEST: Cell<Seen> = Cell::default();
}

struct Spy;

impl Policy for Spy {
    fn choose(&self, work: &Work, _: &Machine) -> Choice {
        if work.cycles() > COSTLIEST.get().cycles {
            let (iterations, cycles, bytes) = (work.iterations(), work.cycles(), work.bytes());
            let (skew, is_guess, operations) =
                (work.skew(), work.is_data_dependent(), work.operations());
            COSTLIEST.set(Seen { iterations, cycles, bytes, skew, is_guess, operations });
        }
        // Far out of range, which must be harmless.
        Choice::new(usize::MAX, work.iterations() / 3)
    }
}

fn cost(run: impl FnOnce()) -> Seen {
    configure(Config { tier: Some(Tier::Compiled), ..Config::default() });
    set_policy(Spy);
    COSTLIEST.take();
    run();
    COSTLIEST.take()
}

fn cost_of(array: Array) -> Seen {
    cost(|| eval(&[array]))
}

fn data(shape: &[usize]) -> Array {
    Array::from_slice(shape, &vec![0.5f32; shape.iter().product()])
}

#[track_caller]
fn assert_near(got: f64, want: f64) {
    assert!((got / want - 1.0).abs() < 0.15, "{got} is not near {want}");
}

#[test]
fn bytes_are_those_that_cross_the_cache() {
    let (a, row) = (data(&[1000, 1000]), data(&[1000]));
    assert_near(cost_of(&a + 1).bytes, 8e6);
    assert_near(cost_of(&a * &row).bytes, 8e6);
    assert_near(cost_of(a.sum(..)).bytes, 4e6);
    assert_near(cost_of(a.slice(s![..100]) + 1).bytes, 8e5);
    assert_near(
        cost_of(a.slice(s![2.., 1..]) + a.slice(s![..-2, 1..]) + a.slice(s![1..-1, ..-1])).bytes,
        8e6,
    );
    assert_near(cost_of(&a + data(&[1000, 1000]).t()).bytes, 12e6);
}

#[test]
fn a_strided_load_costs_its_cache_lines() {
    let x = data(&[4_000_000]);
    assert_near(cost_of(x.slice(s![..;100]) + 1).bytes, 40_000.0 * 68.0);
    assert_near(cost_of(x.slice(s![..;10]) + 1).bytes, 400_000.0 * 44.0);
}

#[test]
fn cycles_follow_the_size_the_operations_and_the_lanes() {
    let (small, large) = (data(&[100_000]), data(&[130_000]));
    assert_near(cost_of(large.sin()).cycles / cost_of(small.sin()).cycles, 1.3);
    assert!(cost_of(small.sin()).cycles > 3.0 * cost_of(&small + 1).cycles);
    let wide = small.astype(DType::Float64);
    eval(&[&wide]);
    assert_near(cost_of(wide.sqrt()).cycles / cost_of(small.sqrt()).cycles, 2.0);
}

#[test]
fn the_users_own_operations_are_counted() {
    let x = data(&[300, 1000]);
    let counts = cost_of((x.sin() * 3 + x.sqrt()).astype(DType::Int32) % 7).operations;
    assert_near(counts.transcendentals, 6e5);
    assert_near(counts.integer_divisions, 3e5);
    assert_near(counts.arithmetic, 9e5);
    assert_near(counts.bytes, 24e5);
}

#[test]
fn a_short_outer_axis_is_split_with_the_next() {
    let (a, column) = (data(&[3, 200_000]), data(&[3, 1]));
    assert_eq!(cost_of(&a * &column).iterations, 600_000);
    assert!(cost_of(a.sum(..)).iterations >= 16);
}

/// The cost of a kernel over 2,000 rows, whose `step` of costly work `body` calls.
fn cost_of_rows(m: i64, body: impl FnOnce(&Body, [&Array; 3], &dyn Fn())) -> Seen {
    let kernel = Kernel::new("rows", |k| {
        let (out, m) = (k.array("out", DType::Float32, 1), k.scalar("m", DType::Int64));
        let [i] = k.parallel([out.extent(0)]);
        let (first, x) = (out.load(&i), k.local(out.load(&i)));
        body(k, [&i, &m, &first], &|| x.set(x.get().cos()));
        out.store(&i, x.get());
    });
    cost(|| kernel.run(arguments![&mut data(&[2000]), m]))
}

#[test]
fn loops_multiply_by_their_trips() {
    let square = |m| cost_of_rows(m, |k, [_, m, _], step| k.for_(0, m, |_| step()));
    assert_near(square(2000).cycles / square(100).cycles, 20.0);
    assert_near(square(100).operations.transcendentals, 2e5);
    assert_near(square(100).skew, 1.0);

    let nested = cost_of_rows(10, |k, [_, m, _], step| k.for_(0, m, |_| k.for_(0, m, |_| step())));
    assert_near(nested.operations.transcendentals, 2e5);

    let triangle = cost_of_rows(0, |k, [i, ..], step| k.for_(0, i, |_| step()));
    assert_near(triangle.operations.transcendentals, 2e6);
    assert_near(triangle.skew, 1.9);
    assert!(!triangle.is_guess);
}

#[test]
fn a_branch_is_weighed_by_its_condition() {
    let by_scalar = |m| cost_of_rows(m, |k, [_, m, _], step| k.if_(m.greater(0), step));
    assert_near(by_scalar(1).operations.transcendentals, 2000.0);
    assert_eq!(by_scalar(0).operations.transcendentals, 0.0);
    let by_data = cost_of_rows(0, |k, [.., first], step| k.if_(first.greater(0), step));
    assert_near(by_data.operations.transcendentals, 1000.0);
}

#[test]
fn trips_that_depend_on_data_are_a_guess() {
    let seen =
        cost_of_rows(0, |k, [.., first], step| k.for_(0, first.astype(DType::Int64), |_| step()));
    assert!(seen.is_guess);
}
