//! Prints each elementwise function and each reduction, for each dtype, as Rust.
//!
//! The formulas are those that kernels are compiled from, so a new one needs no code here, and has a
//! kernel's bits.

mod printer;

use fusile_ir::{DType, Elementwise, Reduction};
use printer::{Formula, Library};
use std::fmt::Write;

fn main() {
    let (mut library, mut maps, mut folds) = (Library::default(), String::new(), String::new());
    let most = Elementwise::MOST_HALVES;
    let powers = (-most..=most).filter(|&halves| halves != 0).map(Elementwise::PowHalves);
    let all = Elementwise::ALL.into_iter().chain(DType::ALL.map(Elementwise::Cast)).chain(powers);
    for op in all {
        for dtype in DType::ALL.into_iter().filter(|&dtype| has_loop(op, dtype)) {
            let map = map(&mut library, op, dtype);
            writeln!(maps, "(Elementwise::{op:?}, {dtype:?}) => &const {{ {map} }},").unwrap();
        }
    }
    for op in Reduction::ALL.into_iter().filter(|op| !op.finds_position()) {
        for dtype in DType::ALL.into_iter().filter(|&dtype| op.accepts(dtype) && !dtype.is_half()) {
            let fold = fold(&mut library, op, dtype);
            writeln!(folds, "(Reduction::{op:?}, {dtype:?}) => &const {{ {fold} }},").unwrap();
        }
    }
    let source = format!(
        "{library}
        pub fn map(op: Elementwise, dtype: DType) -> Option<&'static Map> {{
            Some(match (op, dtype) {{ {maps} _ => return None }})
        }}
        pub fn fold(op: Reduction, dtype: DType) -> Option<&'static Fold> {{
            Some(match (op, dtype) {{ {folds} _ => return None }})
        }}"
    );
    let folder = std::env::var_os("OUT_DIR").expect("Cargo sets it");
    std::fs::write(std::path::Path::new(&folder).join("formulas.rs"), source).unwrap();
    println!("cargo::rerun-if-changed=build");
}

/// Arithmetic on half floats is that of `Float32` between two casts, and needs no loops of its own.
fn has_loop(op: Elementwise, dtype: DType) -> bool {
    let keeps_format =
        matches!(op, Elementwise::Cast(_) | Elementwise::NextAfter | Elementwise::Where);
    op.accepts(dtype) && (keeps_format || !dtype.is_half())
}

fn map(library: &mut Library, op: Elementwise, dtype: DType) -> String {
    let first = if op == Elementwise::Where { DType::Bool } else { dtype };
    let operands = [vec![first], vec![dtype], vec![dtype]];
    let function = library.function(&Formula {
        operands: &operands[..op.arity()],
        body: &|printer, x| vec![printer.expand(op, &x.concat())],
    });
    let direct = has_direct_loops(op, dtype).then(|| format!(".with(Direct::of::<{function}>())"));
    format!("Map::of::<{function}>(){}", direct.unwrap_or_default())
}

/// Each has six loops more to compile, so these are only the commonest.
fn has_direct_loops(op: Elementwise, dtype: DType) -> bool {
    use {DType::*, Elementwise::*};
    match dtype {
        Float32 | Float64 => {
            matches!(op, Add | Subtract | Multiply | Divide | Minimum | Maximum | Less | LessEqual)
        }
        Int32 | Int64 => matches!(op, Add | Subtract | Multiply | Minimum | Maximum | Less | Equal),
        Complex128 => matches!(op, Add | Subtract | Multiply),
        _ => false,
    }
}

fn fold(library: &mut Library, op: Reduction, dtype: DType) -> String {
    let lift = Formula {
        operands: &[vec![dtype]],
        body: &|mut printer, x| op.lift(&mut printer, x[0][0], None).to_vec(),
    };
    let state = lift.result();
    let combine = library.function(&Formula {
        operands: &[state.clone(), state.clone()],
        body: &|mut printer, x| op.combine(&mut printer, &x[0], &x[1]).to_vec(),
    });
    let lanes = 64 / (dtype.size() * state.len());
    let fold = format!("Fold::of::<{combine}, {lanes}, {}>()", lanes / 2);
    if !op.has_compound_state() {
        return fold;
    }
    let finish = Formula {
        operands: &[state],
        body: &|mut printer, x| vec![op.finish(&mut printer, &x[0])],
    };
    format!("{fold}.between([{}, {}])", library.map(&lift), library.map(&finish))
}
