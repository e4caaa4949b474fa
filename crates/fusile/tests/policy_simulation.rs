//! The policies alone, on simulated machines of 1 to 256 workers. Nothing here runs a kernel.

use fusile::policy::{
    Bound, Choice, DefaultPolicy, FixedTaskSize, Machine, Policy, ReferencePolicy, Work,
};

const WORKERS: [usize; 11] = [1, 2, 3, 4, 8, 12, 16, 32, 64, 128, 256];

/// The cycles and the bytes of one iteration.
const COPY: [f64; 2] = [0.2, 8.0];
const TRANSCENDENTAL: [f64; 2] = [20.0, 8.0];
const COSTLY: [f64; 2] = [100_000.0, 8.0];

fn work(n: u64, [cycles, bytes]: [f64; 2]) -> Work<'static> {
    Work::new(n, n as f64 * cycles, n as f64 * bytes)
}

fn sizes() -> impl Iterator<Item = u64> {
    (2..=18).map(|half| 10f64.powf(f64::from(half) / 2.0) as u64)
}

/// When the last task ends, if each goes to the first worker that is free.
///
/// Workers start as the tree wakes them, a task takes 100 ns to claim, and all share the bandwidth.
fn simulate(work: &Work, machine: &Machine, choice: Choice) -> f64 {
    let (n, tasks) = (work.iterations(), choice.tasks(work));
    let time_among = |workers: usize| {
        let memory = work.bytes() / machine.bandwidth(work.working_set(), workers) * workers as f64;
        (work.cycles() * machine.cycle_time()).max(memory)
    };
    let seats = 1..=choice.workers.min(tasks as usize);
    let starts = seats.map(|seat| f64::from(seat.ilog2()) * 2.0 * machine.wake_time());
    // One that wakes when all is done brings neither its core nor its cache.
    let mut free: Vec<f64> = starts.filter(|&start| start < time_among(1)).collect();
    let each = time_among(free.len()) / n as f64;
    let task = |number: u64| {
        let first = free.iter_mut().min_by(|a, b| a.total_cmp(b)).unwrap();
        *first += 100.0 + each * choice.task_size.min(n - number * choice.task_size) as f64;
        *first
    };
    (0..tasks).map(task).fold(0.0, f64::max)
}

#[test]
fn the_default_is_near_the_best_split_on_every_machine() {
    for machine in WORKERS.map(Machine::simulated).into_iter().flat_map(|x| [x, x.parked()]) {
        for (n, body) in
            sizes().flat_map(|n| [(n, COPY), (n, TRANSCENDENTAL), (n / 1000 + 1, COSTLY)])
        {
            let work = work(n, body);
            let choice = DefaultPolicy.choose(&work, &machine);
            assert!((1..=machine.workers()).contains(&choice.workers));
            assert!(choice.workers as u64 <= choice.tasks(&work));

            let counts = WORKERS.into_iter().filter(|&count| count <= machine.workers());
            let forced = counts.flat_map(|count| {
                [1, 4, 16].map(|each| Choice::new(count, n.div_ceil(each * count as u64)))
            });
            let best = forced.map(|x| simulate(&work, &machine, x)).fold(f64::INFINITY, f64::min);
            let time = simulate(&work, &machine, choice);
            assert!(
                time < 1.5 * best,
                "{choice:?} takes {time}, not {best}, for {work:?} on {machine:?}"
            );
        }
    }
}

#[test]
fn more_work_never_gets_fewer_workers() {
    for machine in WORKERS.map(Machine::simulated) {
        let workers = |n| DefaultPolicy.choose(&work(n, TRANSCENDENTAL), &machine).workers;
        assert!(sizes().map(workers).is_sorted());
        assert_eq!([workers(100), workers(1_000_000_000)], [1, machine.workers()]);
    }
}

#[test]
fn memory_bound_work_stops_gaining_workers() {
    let (machine, copy) = (Machine::simulated(256), work(1_000_000_000, COPY));
    let choice = DefaultPolicy.choose(&copy, &machine);
    assert!((16..=64).contains(&choice.workers), "{choice:?}");
    assert_eq!(machine.predict(&copy, choice).bound, Bound::Memory);
}

#[test]
fn few_costly_iterations_are_shared_and_many_cheap_ones_are_not() {
    let machine = Machine::simulated(64);
    assert_eq!(DefaultPolicy.choose(&work(500, COSTLY), &machine).workers, 64);
    assert_eq!(DefaultPolicy.choose(&work(4000, COPY), &machine), Choice::SERIAL);
}

#[test]
fn parked_workers_need_more_work_to_repay_them() {
    let (machine, brief) = (Machine::simulated(8), work(4000, TRANSCENDENTAL));
    assert_eq!(DefaultPolicy.choose(&brief, &machine).workers, 8);
    assert_eq!(DefaultPolicy.choose(&brief, &machine.parked()), Choice::SERIAL);
}

#[test]
fn the_other_policies_follow_their_definitions() {
    let size = |n, body, workers| {
        ReferencePolicy.choose(&work(n, body), &Machine::simulated(workers)).task_size
    };
    assert_eq!(size(4000, COPY, 2), 4000);
    assert_eq!(size(1_000_000, COPY, 2), 524_288);
    assert_eq!(size(1_000_000, [3.0, 64.0], 2), 524_288 / 4);
    assert_eq!(size(100_000, [300.0, 8.0], 8), 5243);
    for (workers, tasks) in [(4, 32), (8, 32), (16, 32), (32, 32), (60, 48), (100, 60)] {
        assert_eq!(size(960_000_000, COPY, workers), 960_000_000 / tasks);
    }
    assert_eq!(FixedTaskSize(7).choose(&work(9, COPY), &Machine::simulated(5)), Choice::new(5, 7));
}
