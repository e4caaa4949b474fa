//! The names of values and types.

use fusile_ir::DType::{self, *};
use fusile_ir::kernel::{Type, Value};

pub fn name(value: Value) -> String {
    format!("v{}", value.index())
}

/// Half floats are held as their bits.
pub fn scalar_name(dtype: DType) -> &'static str {
    match dtype {
        Bool => "bool",
        Int8 => "char",
        Int16 => "short",
        Int32 => "int",
        Int64 => "long",
        UInt8 => "uchar",
        UInt16 | Float16 | BFloat16 => "ushort",
        UInt32 => "uint",
        UInt64 => "ulong",
        Float32 => "float",
        _ => unreachable!("Metal has no {dtype}"),
    }
}

pub fn type_name(ty: Type) -> String {
    let lanes = if ty.lanes > 1 { ty.lanes.to_string() } else { String::new() };
    format!("{}{lanes}", scalar_name(ty.dtype))
}
