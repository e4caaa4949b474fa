//! Loads and stores.

use super::function::FunctionPrinter;
use super::types::{self, in_memory};
use fusile_ir::DType;
use fusile_ir::kernel::{Access, Place, Type, Value};

/// The pieces of a call to one of the masked intrinsics, which take vectors even for one lane.
struct Masked {
    suffix: String,
    data_type: String,
    pointer_type: String,
    mask_type: String,
    mask: String,
}

impl FunctionPrinter<'_> {
    fn pointer(&mut self, base: &str, index: Value, dtype: DType) -> String {
        let element = types::name(in_memory(Type::scalar(dtype)));
        self.instruction(format!("getelementptr {element}, ptr {base}, {}", self.typed(index)))
    }

    fn address(&mut self, access: &Access, dtype: DType) -> String {
        match access.place {
            Place::Buffer(slot) => self.pointer(&format!("%buffer{slot}"), access.index, dtype),
            Place::Scratch => self.pointer("%scratch", access.index, dtype),
            Place::Shared(_) => unreachable!("it is for a CPU"),
        }
    }

    fn masked(&mut self, index: Value, mask: Option<Value>, ty: Type) -> Masked {
        let (lanes, pointers) = (ty.lanes, self.type_of(index).lanes);
        let mask_type = format!("<{lanes} x i1>");
        let mask = match mask {
            Some(mask) if lanes == 1 => {
                self.instruction(format!("bitcast {} to {mask_type}", self.typed(mask)))
            }
            Some(mask) => self.spelling(mask).into(),
            None => "splat (i1 true)".into(),
        };
        let pointer_suffix = if pointers == 1 { "p0".into() } else { format!("v{pointers}p0") };
        Masked {
            suffix: format!("v{lanes}{}.{pointer_suffix}", types::suffix(Type::scalar(ty.dtype))),
            data_type: format!("<{lanes} x {}>", types::element(ty.dtype)),
            pointer_type: types::lanes_of("ptr", pointers),
            mask_type,
            mask,
        }
    }

    pub fn load(&mut self, access: &Access, ty: Type) -> String {
        let pointer = self.address(access, ty.dtype);
        let loaded = self.read(&pointer, access.index, access.mask, in_memory(ty));
        self.unpacked(loaded, ty)
    }

    pub fn lookup(&mut self, table: usize, index: Value, ty: Type) -> String {
        let pointer = self.pointer(&format!("@table{table}"), index, ty.dtype);
        self.read(&pointer, index, None, ty)
    }

    /// A value as it was in memory, as a `ty`.
    pub fn unpacked(&mut self, loaded: String, ty: Type) -> String {
        match ty.dtype {
            DType::Bool => self.instruction(format!(
                "icmp ne {} {loaded}, zeroinitializer",
                types::name(in_memory(ty))
            )),
            _ => loaded,
        }
    }

    fn read(&mut self, pointer: &str, index: Value, mask: Option<Value>, ty: Type) -> String {
        let (name, alignment) = (types::name(ty), ty.dtype.size().to_string());
        let gathers = self.type_of(index).lanes > 1;
        if mask.is_none() && !gathers {
            return self.instruction(format!("load {name}, ptr {pointer}, align {alignment}"));
        }
        let Masked { suffix, data_type, pointer_type, mask_type, mask } =
            self.masked(index, mask, ty);
        let call = self.intrinsic(
            &data_type,
            &format!("masked.{}.{suffix}", if gathers { "gather" } else { "load" }),
            &[
                (&pointer_type, pointer),
                ("i32", &alignment),
                (&mask_type, &mask),
                (&data_type, "zeroinitializer"),
            ],
        );
        let loaded = self.instruction(call);
        if ty.lanes == 1 {
            self.instruction(format!("bitcast {data_type} {loaded} to {name}"))
        } else {
            loaded
        }
    }

    pub fn store(&mut self, access: &Access, value: Value, streams: bool) {
        let ty = in_memory(self.type_of(value));
        let (name, pointer) = (types::name(ty), self.address(access, ty.dtype));
        let mut data = self.spelling(value).to_string();
        if ty != self.type_of(value) {
            data = self.instruction(format!("zext {} to {name}", self.typed(value)));
        }
        let scatters = self.type_of(access.index).lanes > 1;
        let alignment = if streams { ty.bytes().min(64) } else { ty.dtype.size() }.to_string();
        if access.mask.is_none() && !scatters {
            let hint = if streams { ", !nontemporal !0" } else { "" };
            return self
                .line(format!("store {name} {data}, ptr {pointer}, align {alignment}{hint}"));
        }
        let Masked { suffix, data_type, pointer_type, mask_type, mask } =
            self.masked(access.index, access.mask, ty);
        if ty.lanes == 1 {
            data = self.instruction(format!("bitcast {name} {data} to {data_type}"));
        }
        let call = self.intrinsic(
            "void",
            &format!("masked.{}.{suffix}", if scatters { "scatter" } else { "store" }),
            &[
                (&data_type, &data),
                (&pointer_type, &pointer),
                ("i32", &alignment),
                (&mask_type, &mask),
            ],
        );
        self.line(call);
    }

    pub fn prefetch(&mut self, access: &Access, dtype: DType) {
        let pointer = self.address(access, dtype);
        // For reading, into the second-level cache, as data.
        let call = self.intrinsic(
            "void",
            "prefetch.p0",
            &[("ptr", &pointer), ("i32", "0"), ("i32", "2"), ("i32", "1")],
        );
        self.line(call);
    }
}
