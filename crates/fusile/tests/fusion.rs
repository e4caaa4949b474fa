//! What the planner makes of typical programs. Each test checks the values and the plan together,
//! so that lost fusion fails like a wrong number.

use fusile::internal::testing::{self, Config, Immediate, Session, Tier, configure, thread_stats};
use fusile::{Array, DType, Padding, concat, eval, explain, internal, keepdims, s};

/// Small whole numbers, so that sums are exact in any order.
fn sample(shape: &[usize], dtype: DType) -> Array {
    let values: Vec<i32> =
        (0..shape.iter().product::<usize>()).map(|k| (k * k % 97 % 7) as i32 + 1).collect();
    let array = Array::from_slice(shape, &values).astype(dtype);
    eval(&[&array]);
    array
}

/// Checks `program` against eager evaluation, and that it takes `kernels` kernels and allocates
/// `buffers` buffers. Returns its plan.
#[track_caller]
fn check(kernels: usize, buffers: u64, program: impl Fn() -> Array) -> String {
    let usual = configure(Config { immediate: Immediate::Always, ..Config::default() });
    let want = program();
    configure(Config { immediate: Immediate::Never, ..Config::default() });
    let (got, before) = (program(), thread_stats());
    let plan = explain(&[&got]);
    eval(&[&got]);
    let after = thread_stats();
    assert_eq!(plan.kernels(), kernels, "{plan}");
    assert_eq!(
        (after.launches - before.launches, after.allocations - before.allocations),
        (kernels as u64, buffers),
        "{plan}"
    );
    configure(usual);
    let error = (&got - &want).abs().astype(DType::Float64) / (want.abs() + 1);
    assert!(error.max(..).item::<f64>() < 1e-12, "{plan}");
    plan.to_string()
}

#[track_caller]
fn assert_says(plan: &str, words: &str) {
    assert!(plan.contains(words), "no '{words}' in:\n{plan}");
}

#[test]
fn softmax_keeps_its_exponentials_in_a_row_tile() {
    let x = sample(&[200, 300], DType::Float64);
    let plan = check(1, 1, || {
        let e = (&x - x.max(keepdims(1))).exp();
        &e / e.sum(keepdims(1))
    });
    assert_says(&plan, "1 exp");
    assert_says(&plan, "row tile");
}

#[test]
fn a_cheap_stencil_of_a_stencil_is_inlined_and_its_arguments_do_not_grow() {
    let w = sample(&[40, 41, 42], DType::Float64);
    let plan = check(1, 1, || {
        let slope = (w.slice(s![1.., .., ..]) - w.slice(s![..-1, .., ..])).pow(2);
        let corner = |i: isize, j: isize| slope.slice(s![i..38 + i, j..40 + j, 1..]);
        corner(0, 0) + corner(0, 1) + corner(1, 0) + corner(1, 1)
    });
    // Two buffers, two inner extents, and the three strides that are not one of those.
    assert_says(&plan, "56 argument bytes");
}

#[test]
fn a_costly_stencil_of_a_stencil_is_computed_in_bands() {
    let u = sample(&[1100, 200], DType::Float64);
    let plan = check(1, 1, || {
        let flux = u.sin() * u.exp();
        flux.slice(s![2.., 1..-1])
            + flux.slice(s![..-2, 1..-1])
            + flux.slice(s![1..-1, 2..])
            + flux.slice(s![1..-1, ..-2])
    });
    assert_says(&plan, "1 sin");
    assert_says(&plan, "band tile");
}

#[test]
fn a_costly_value_under_a_broadcast_is_stored() {
    let (row, matrix) = (sample(&[300], DType::Float64), sample(&[200, 300], DType::Float64));
    assert_says(&check(2, 2, || row.sin().exp() + &matrix), "at each use would cost more");
    check(1, 1, || 2 * &row + &matrix);
}

#[test]
fn all_pairs_need_no_memory_for_the_pairs() {
    let (position, mass) = (sample(&[300, 3], DType::Float64), sample(&[300], DType::Float64));
    let plan = check(1, 1, || {
        let d = position.expand_dims(0) - position.expand_dims(1);
        let r2 = (&d * &d).sum(2) + 0.5;
        (d * (&mass / (&r2 * r2.sqrt())).expand_dims(2)).sum(1)
    });
    assert_says(&plan, "1 sqrt");
}

#[test]
fn a_reduction_that_every_element_needs_is_a_kernel_of_its_own() {
    let x = sample(&[300, 400], DType::Float64);
    assert_says(&check(2, 2, || &x - x.mean(..)), "every task of its user needs");
    assert_says(&check(2, 2, || &x - x.mean(0)), "reduction by rows");
}

#[test]
fn sibling_reductions_read_their_input_in_one_kernel() {
    let x = sample(&[100_000], DType::Int64);
    let (least, total) = (x.min(..), (&x * &x).sum(..));
    assert_eq!(explain(&[&least, &total]).kernels(), 1);
    eval(&[&least, &total]);
    let values = x.to_vec::<i64>();
    assert_eq!((least.item::<i64>(), total.item::<i64>()), (1, values.iter().map(|v| v * v).sum()));
}

#[test]
fn transposes_are_tiled_through_any_nesting_of_views() {
    let (a, b) = (sample(&[300, 300], DType::Float32), sample(&[300, 300], DType::Float32));
    assert_says(&check(1, 1, || &a + b.t()), "transposed tile");
    assert_says(&check(1, 1, || -b.t().reshape(-1)), "transposed tile");
    assert_says(&check(1, 1, || -b.t().reshape(-1).slice(s![1..])), "tile");
    assert_says(&check(1, 1, || concat(&[&a, &b.t()], 0)), "transposed tile");
    assert_says(&check(1, 1, || (&a * b.t()).sum(1)), "transposed tile");
    assert!(!check(1, 1, || a.t() * b.t()).contains("tile"));
}

#[test]
fn edges_stay_in_their_stencils_kernel() {
    let u = sample(&[150, 250], DType::Float64);
    check(1, 1, || u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1) - 4 * &u);
    check(1, 1, || u.pad(&[(1, 1), (1, 1)], Padding::Edge).slice(s![2.., 1..-1]) - &u);
}

#[test]
fn rolls_of_rolls_do_not_multiply_their_edges() {
    let u = sample(&[150, 250], DType::Float64);
    let mix = |u: Array, shifts: [isize; 2]| &u + u.roll(shifts, [0, 1]);
    check(1, 1, || mix(u.clone(), [40, -70]));
    check(2, 2, || mix(mix(u.clone(), [40, -70]), [-25, 33]));
}

#[test]
fn a_write_takes_the_cheapest_safe_way() {
    let written = |write: fn(&mut Array)| {
        move || {
            let mut a = sample(&[200, 200], DType::Int32);
            write(&mut a);
            a
        }
    };
    // Interleaved columns and separate rows cannot conflict.
    check(
        1,
        0,
        written(|a| {
            let odd = a.slice(s![.., 1..;2]) * 2;
            a.slice_mut(s![.., ..;2]).assign(odd);
        }),
    );
    check(
        1,
        0,
        written(|a| {
            let rest = a.slice(s![1.., ..]) - a.slice(s![0, ..]);
            a.slice_mut(s![1.., ..]).assign(rest);
        }),
    );
    let staged = check(
        2,
        1,
        written(|a| {
            let shifted = a.slice(s![1..11, ..]);
            a.slice_mut(s![..10, ..]).assign(shifted);
        }),
    );
    assert_says(
        &staged,
        "t1 int32[10, 200], because it reads elements that it is then written over",
    );
    let rebuilt = check(
        1,
        1,
        written(|a| {
            let shifted = a.slice(s![1.., ..]);
            a.slice_mut(s![..-1, ..]).assign(shifted);
        }),
    );
    assert_says(&rebuilt, "piecewise");
}

#[test]
fn a_plan_serves_other_sizes_offsets_and_scalars() {
    configure(Config { tier: Some(Tier::Compiled), ..Config::default() });
    let (x, before) = (sample(&[30_000], DType::Float64), thread_stats());
    let values = x.to_vec::<f64>();
    for k in 100..400 {
        let part = x.slice(s![k..9000 + 3 * k]) * (k as f64 + 0.5) - 7;
        let want: Vec<f64> =
            values[k..9000 + 3 * k].iter().map(|v| v * (k as f64 + 0.5) - 7.0).collect();
        assert_eq!(part.to_vec::<f64>(), want);
    }
    assert_eq!(thread_stats().plans - before.plans, 1);
}

#[test]
fn threads_may_evaluate_and_overwrite_shared_work() {
    for round in 0..200 {
        let mut shared = sample(&[40_000], DType::Int64) + round;
        shared.slice_mut(s![..100]).fill(0);
        std::thread::scope(|scope| {
            for k in 1..5i64 {
                let mut own = &shared * k;
                scope.spawn(move || {
                    own.slice_mut(s![100..200]).fill(k);
                    let first = (200 * 200 % 97 % 7 + 1 + round) * k;
                    assert_eq!(own.slice(s![99..201]).sum(..).item::<i64>(), 100 * k + first);
                });
            }
        });
    }
}

#[test]
fn small_results_do_not_keep_a_loops_arrays_alive() {
    // The other tests' orphans must not share its ledger.
    Session::new(Config::default()).enter();
    let mut u = sample(&[1 << 17], DType::Float64);
    let sums: Vec<Array> = (0..40)
        .map(|_| {
            u = &u + 1;
            eval(&[&u]);
            u.sum(..)
        })
        .collect();
    assert!(sums.iter().filter(|sum| !internal::is_on_host(sum)).count() <= 5);
    assert_eq!(sums[39].item::<f64>() - sums[0].item::<f64>(), f64::from(39 << 17));
}

#[test]
fn each_class_of_cpu_gets_its_own_vectors() {
    let (a, b) = (sample(&[300, 300], DType::Float32), sample(&[300, 300], DType::Float32));
    for (cpu, instruction) in [("x86-64-v3", "%ymm"), ("x86-64-v4", "%zmm"), ("aarch64", ".4s")] {
        configure(Config { cpu: Some(cpu), ..Config::default() });
        let result = internal::disassemble((a.sin() * b.t()).sum(1)).0;
        let text = testing::assembly(&[&result]).unwrap().concat();
        assert!(text.contains(instruction), "{cpu} has no {instruction}");
        assert!(!text.contains("sinf"), "{cpu} calls the C library");
    }
}

#[test]
fn each_class_of_cpu_keeps_a_products_sums_in_registers() {
    let targets =
        [("x86-64-v3", "vfmadd", 12), ("x86-64-v4", "vfmadd", 24), ("aarch64", "fmla", 24)];
    for a in [DType::Float32, DType::Complex128].map(|dtype| sample(&[600, 300], dtype)) {
        let dtype = a.dtype();
        for (cpu, fma, sums) in targets {
            configure(Config { cpu: Some(cpu), ..Config::default() });
            let result = internal::disassemble(a.matmul(&a.t()).cumulative_sum(1)).0;
            let text = testing::assembly(&[&result]).unwrap().concat();
            let hottest = text.split(":\n").max_by_key(|block| block.matches(fma).count()).unwrap();
            let spills = |line: &&str| {
                line.contains("sp") && ["mm", " q", "\tq"].iter().any(|x| line.contains(x))
            };
            assert!(hottest.matches(fma).count() >= 4 * sums, "{cpu}, {dtype}: {hottest}");
            assert_eq!(hottest.lines().find(spills), None, "{cpu}, {dtype}: {hottest}");
        }
    }
}

#[test]
fn a_cached_plan_is_right_for_every_size_that_passes_its_guards() {
    let programs: [fn(Array, isize, isize) -> Array; 5] = [
        |a, k, _| a.t().reshape(-1).slice(s![k..]) + 1,
        |a, k, n| a.roll([k, n - k], [0, 1]).slice(s![..;3, 1..]).sum(0),
        |a, k, n| a.reshape([n, -1]).slice(s![k..;2, ..]).t().argmax(1),
        |a, k, _| (a.slice(s![.., k..]).t().copy() - a.sum(1)).max(..),
        |mut a, k, n| {
            let moved = a.slice(s![.., k..k + 9]) * 2;
            a.slice_mut(s![.., n - 9..]).assign(moved);
            a
        },
    ];
    let (before, mut cases) = (thread_stats(), 0);
    for (rows, columns) in
        [(50, 24), (51, 25), (54, 27), (60, 30), (70, 35), (72, 36), (75, 40), (80, 40)]
    {
        for (program, k) in
            programs.iter().flat_map(|program| (9..columns - 9).map(move |k| (program, k)))
        {
            let [want, got] = [Immediate::Always, Immediate::Never].map(|immediate| {
                configure(Config { immediate: Immediate::Always, ..Config::default() });
                let input = sample(&[rows, columns as usize], DType::Int64);
                configure(Config {
                    immediate,
                    interpret: true,
                    miniature: true,
                    ..Config::default()
                });
                program(input, k, columns).to_vec::<i64>()
            });
            assert_eq!(got, want, "{rows} by {columns}, with {k}");
            cases += 1;
        }
    }
    assert!(thread_stats().plans - before.plans < cases, "no plan was reused");
}

#[test]
fn reshapes_and_transposes_nest_to_any_depth() {
    let a = sample(&[35, 33], DType::Int32);
    let shuffle = |x: Array| x.t().reshape([21, 55]).flip(1).t().reshape([35, 33]);
    check(1, 1, || (0..40).fold(a.clone(), |x, _| shuffle(x)) + 1);
    let chained = (0..40).fold(a.clone(), |x, _| shuffle(x) + 1);
    assert_eq!(chained, (0..40).fold(a.clone(), |x, _| shuffle(x)) + 40);
}

#[test]
fn thirty_two_axes_can_be_permuted_and_reduced() {
    let shape: Vec<usize> = (0..32).map(|axis| 1 + axis % 2).collect();
    let a = sample(&shape, DType::Int64);
    let axes: Vec<isize> = (1..32).step_by(4).collect();
    check(1, 1, || (a.t().reshape(&shape[..]) * &a).sum(&axes[..]));
}

#[test]
fn long_chains_of_scalar_logic_compile() {
    for dtype in [DType::Bool, DType::Int64] {
        let flags = sample(&[5000], DType::Int32).greater(6).astype(dtype);
        eval(&[&flags]);
        check(1, 1, || {
            let spread = (0..30).fold(flags.clone(), |x, _| x.slice(s![1..]) | x.slice(s![..-1]));
            let any = (0..40).fold(spread.slice(s![0]), |x, _| &x | &x);
            any.not_equal(0).astype(DType::Float64)
        });
    }
}
