//! LLVM's spelling of types and constants.

use fusile_ir::DType;
use fusile_ir::kernel::Type;
use fusile_ir::primitive::sign_extend;

/// Half floats are only storage, so they are spelt as integers.
pub fn element(dtype: DType) -> &'static str {
    match (dtype, dtype.size()) {
        (DType::Bool, _) => "i1",
        (DType::Float32, _) => "float",
        (DType::Float64, _) => "double",
        (_, 1) => "i8",
        (_, 2) => "i16",
        (_, 4) => "i32",
        _ => "i64",
    }
}

/// A scalar, or a vector of them.
pub fn lanes_of(element: &str, lanes: usize) -> String {
    if lanes == 1 { element.into() } else { format!("<{lanes} x {element}>") }
}

pub fn name(ty: Type) -> String {
    lanes_of(element(ty.dtype), ty.lanes)
}

/// The type as it appears in the name of an intrinsic.
pub fn suffix(ty: Type) -> String {
    let element = match element(ty.dtype) {
        "float" => "f32",
        "double" => "f64",
        integer => integer,
    };
    if ty.lanes == 1 { element.into() } else { format!("v{}{element}", ty.lanes) }
}

/// A bool takes a byte in memory.
pub fn in_memory(ty: Type) -> Type {
    if ty.dtype == DType::Bool { ty.of(DType::UInt8) } else { ty }
}

pub fn constant(ty: Type, bits: u64) -> String {
    let scalar = match ty.dtype {
        DType::Bool => (bits != 0).to_string(),
        DType::Float32 => format!("bitcast (i32 {} to float)", bits as i32),
        DType::Float64 => format!("0x{bits:016X}"),
        dtype => sign_extend(dtype, bits).to_string(),
    };
    if ty.lanes == 1 { scalar } else { format!("splat ({} {scalar})", element(ty.dtype)) }
}

/// A constant vector of integers.
pub fn vector(element: &str, lanes: impl Iterator<Item = usize>) -> String {
    format!("<{}>", lanes.map(|lane| format!("{element} {lane}")).collect::<Vec<_>>().join(", "))
}
