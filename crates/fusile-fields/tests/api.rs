//! What only Rust's interface has. The semantics, which Python shares, are tested there on each device.

#[path = "../../../tests/rust/damaged_files.rs"]
mod damaged_files;

use fusile::{Array, ErrorKind, Result, array};
use fusile_fields::Axis::{X, Z};
use fusile_fields::*;

fn ring(values: Array) -> Field {
    let x = Dimension::periodic(values.len(), 0.0..values.len() as f64);
    let grid = Grid::rectilinear([x, Dimension::flat(), Dimension::flat()]).unwrap();
    Field::new(&grid, [Center; 3], values).unwrap()
}

fn numbers(field: Field) -> Vec<f64> {
    field.values().unwrap().astype(fusile::DType::Float64).to_vec()
}

#[test]
fn operators_take_fields_numbers_arrays_formulas_and_metrics() {
    let c = ring(array![1.0, 2.0, 4.0]);
    assert_eq!(numbers(1.0 - -&c / 2 + 8.0 / &c * array![0, 1, 2]), [1.5, 6.0, 7.0]);
    assert_eq!(numbers(dx(&c) * Metric::Coordinate(X) % 3), [0.0, 1.0, 1.0]);
    assert_eq!(numbers(&c + Formula::new(|[x, _, _]| 2.0 * x)), [2.0, 5.0, 9.0]);
    assert_eq!(numbers((c.greater(1) & !c.greater_equal(4)) | c.less(0)), [0.0, 1.0, 0.0]);
    assert_eq!(numbers(c.pow(2).sqrt().maximum(2).minimum(3) + c.equal(1)), [3.0, 2.0, 3.0]);
    assert_eq!(numbers(c.log2().fmod(2).square() + c.floor_divide(3)), [0.0, 1.0, 1.0]);
}

#[test]
fn a_chain_is_moved_term_by_term() -> Result<()> {
    let c = ring(array![1.0, 3.0]);
    let faces = [Face, Center, Center];
    assert_eq!(numbers((&c * &c).at(faces)?), [5.0, 5.0]);
    assert_eq!(numbers((&c * &c * &c).at(faces)?), [8.0, 8.0]);
    assert_eq!(numbers(Operation::MULTIPLY.apply([&c, &c, &c])?.at(faces)?), [8.0, 8.0]);
    Ok(())
}

#[test]
fn reductions_take_axes_and_conditions() -> Result<()> {
    let c = ring(array![3.0, 0.0, 4.0]);
    assert_eq!(numbers(c.norm()?), [5.0]);
    assert_eq!(numbers(c.average(Over::from(X).only(c.greater(0)))?), [3.5]);
    assert_eq!(numbers(c.reduce(Statistic::Prod, Over::from(..).only(&c).otherwise(2.0))?), [24.0]);
    assert_eq!(c.integral([X, Z])?.location(), [Reduced, Center, Reduced]);
    Ok(())
}

#[test]
fn threads_share_a_computed_field() -> Result<()> {
    let c = ring(array![1.0, 2.0]);
    let double = (2.0 * &c).computed(Options::default())?;
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(numbers(dx(&double)), [-2.0, 2.0]));
        }
    });
    Ok(())
}

#[test]
fn a_grid_checks_its_axes() {
    let with =
        |z| Grid::rectilinear([Dimension::flat(), Dimension::flat(), z]).unwrap_err().to_string();
    assert_eq!(
        with(Dimension::bounded(2, 1.0..0.0)),
        "grid: z must be finite and ascend, but 0 follows 1"
    );
    assert!(with(Dimension::stretched(Topology::Bounded, [])).contains("cells, not 0"));
    assert!(with(Dimension::regular(Topology::Flat, 2, 0.0..1.0)).contains("z is flat"));
}

#[test]
#[should_panic(expected = "add: the fields are on different grids")]
fn an_operator_panics_where_apply_fails() {
    let (a, b) = (ring(array![1.0]), ring(array![1.0, 2.0]));
    assert_eq!(Operation::ADD.apply([&a, &b]).unwrap_err().kind(), ErrorKind::Value);
    let _ = a + b;
}

#[test]
fn a_restart_keeps_the_earlier_records_unless_asked() -> Result<()> {
    use netcdf::{Mode, Reader, Writer};
    let (file, c) = (tempfile::NamedTempFile::new().unwrap(), ring(array![1.0, 2.0]));
    let fields = [("c", &c)];
    Writer::create(&file, &fields)?.append(1.0)?;
    let refusal = Writer::create(&file, &fields).err().unwrap().to_string();
    assert!(refusal.contains("Mode::Append or Mode::Overwrite"), "{refusal}");
    Writer::open(&file, &fields, Mode::Append)?.append(2.0)?;
    assert_eq!(Reader::open(&file)?.times()?, [1.0, 2.0]);
    Writer::open(&file, &fields, Mode::Overwrite)?.append(3.0)?;
    assert_eq!(Reader::open(&file)?.times()?, [3.0]);
    Ok(())
}

/// A mutant is refused, and not for want of memory, or has fields that the file has room for.
fn fuzz_netcdf(cases: u64) -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let depths = Dimension::stretched(Topology::Bounded, [0.0, 1.0, 3.0]);
    let cells = [Dimension::periodic(2, 0.0..360.0), Dimension::flat(), depths];
    let mut samples = Vec::new();
    for grid in [Grid::rectilinear(cells.clone())?, Grid::latitude_longitude(cells, 5.0)?] {
        let w = Field::new(&grid, [Center, Center, Face], 1.0)?;
        let fields = [("w", &w), ("top", &w.window(Z, 1..3)?)];
        std::fs::remove_file(&file).unwrap();
        netcdf::save(&file, &fields)?;
        samples.push(std::fs::read(&file).unwrap());
        let mut writer = netcdf::Writer::open(&file, &fields, netcdf::Mode::Overwrite)?;
        (0..2).try_for_each(|step| writer.append(step.into()))?;
        samples.push(std::fs::read(&file).unwrap());
    }
    let words = ["time", "x_face", "z_face", "y_center", "flat", "bounded", "regular", "float32"];
    damaged_files::fuzz(cases, &samples, &words, |path| {
        let read = || {
            let file = netcdf::Reader::open(path)?;
            file.times()?;
            file.names()?.iter().try_for_each(|name| {
                let points: usize = file.field(name, -1)?.shape().iter().product();
                assert!(points as u64 <= std::fs::metadata(path).unwrap().len());
                Result::<()>::Ok(())
            })
        };
        read().inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Memory, "{error}")).is_ok()
    });
    Ok(())
}

#[test]
fn mutated_files_are_read_or_refused() -> Result<()> {
    fuzz_netcdf(3_000)
}

#[test]
#[ignore = "takes a minute"]
fn many_mutated_files_are_read_or_refused() -> Result<()> {
    fuzz_netcdf(300_000)
}
