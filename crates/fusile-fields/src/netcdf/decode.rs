//! What a variable's stored numbers mean, by the conventions that the netCDF library follows.

use netcdf_reader::masked::MaskParams;
use netcdf_reader::unpack::{SignParams, UnpackParams};
use netcdf_reader::{NcFile, NcSliceInfo, NcType, NcVariable};

/// The shape and the values of a part of `variable`: unpacked, and NaN where they are missing.
pub fn decoded(
    file: &NcFile,
    variable: &NcVariable,
    part: &NcSliceInfo,
) -> netcdf_reader::Result<(Vec<usize>, Vec<f64>)> {
    let mut values = file.read_variable_slice_as_f64(&variable.name, part)?;
    if let Some(sign) = SignParams::from_variable(variable) {
        sign.apply(&mut values);
    }
    // `netcdf-reader` masks only by attributes.
    if let (None, Some(fill)) = (variable.attribute("_FillValue"), default_fill(&variable.dtype)) {
        values.mapv_inplace(|value| if value == fill { f64::NAN } else { value });
    }
    if let Some(mask) = MaskParams::from_variable(variable) {
        mask.apply(&mut values);
    }
    if let Some(packing) = UnpackParams::from_variable(variable) {
        packing.apply(&mut values);
    }
    Ok((values.shape().into(), values.into_iter().collect()))
}

/// What the netCDF library leaves in a cell that was never written.
fn default_fill(dtype: &NcType) -> Option<f64> {
    Some(match dtype {
        NcType::Byte => (-i8::MAX).into(),
        NcType::Short => (-i16::MAX).into(),
        NcType::Int => (-i32::MAX).into(),
        NcType::Int64 => (1 - i64::MAX) as f64,
        NcType::UByte => u8::MAX.into(),
        NcType::UShort => u16::MAX.into(),
        NcType::UInt => u32::MAX.into(),
        NcType::UInt64 => (u64::MAX - 1) as f64,
        NcType::Float | NcType::Double => 9.969_209_968_386_869e36,
        _ => return None,
    })
}
