//! Loads and stores.

use super::function::FunctionPrinter;
use super::gpu::{CONSTANT, GLOBAL, SHARED};
use super::types::{self, in_memory};
use fusile_ir::DType;
use fusile_ir::kernel::{Access, Place, Type, Value};

/// A pointer's type, and its operand.
pub type Pointer = (&'static str, String);

/// The pieces of a call to one of the masked intrinsics, which take vectors even for one lane.
struct Masked {
    suffix: String,
    data_type: String,
    pointer_type: String,
    mask_type: String,
    mask: String,
}

impl FunctionPrinter<'_> {
    fn pointer(&mut self, (kind, base): Pointer, index: Value, dtype: DType) -> Pointer {
        let (element, index) = (types::name(in_memory(Type::scalar(dtype))), self.typed(index));
        (kind, self.instruction(format!("getelementptr {element}, {kind} {base}, {index}")))
    }

    pub fn address(&mut self, access: &Access, dtype: DType) -> Pointer {
        let base = match access.place {
            Place::Buffer(slot) if self.vendor.is_some() => (GLOBAL, self.gpu_slot(slot)),
            Place::Buffer(slot) => ("ptr", format!("%buffer{slot}")),
            Place::Scratch => ("ptr", "%scratch".into()),
            Place::Shared(array) => (SHARED, self.shared(array)),
        };
        self.pointer(base, access.index, dtype)
    }

    /// A GPU's vectors are aligned to their size.
    fn alignment(&self, ty: Type) -> usize {
        if self.vendor.is_some() { ty.bytes() } else { ty.dtype.size() }
    }

    /// The mask of `access`, if it must become a branch, and the access without it.
    fn guard(&self, access: &Access) -> Option<(Value, Access)> {
        Some((self.vendor.and(access.mask)?, Access { mask: None, ..*access }))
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
        if let Some((mask, access)) = self.guard(access) {
            let arm = |this: &mut Self, arm| {
                vec![if arm == 0 { this.load(&access, ty) } else { types::constant(ty, 0) }]
            };
            return self.branch(mask, false, &[ty], arm).remove(0);
        }
        let pointer = self.address(access, ty.dtype);
        let loaded = self.read(&pointer, access.index, access.mask, in_memory(ty));
        self.unpacked(loaded, ty)
    }

    pub fn lookup(&mut self, table: usize, index: Value, ty: Type) -> String {
        let kind = if self.vendor.is_some() { CONSTANT } else { "ptr" };
        let pointer = self.pointer((kind, format!("@table{table}")), index, ty.dtype);
        self.read(&pointer, index, None, ty)
    }

    pub fn argument(&mut self, slot: usize, ty: Type) -> String {
        let loaded = if self.vendor.is_some() {
            self.gpu_argument(slot, in_memory(ty))
        } else {
            // A slot's low bytes come first on every supported processor.
            let slot = self.slot(slot);
            self.instruction(format!("load {}, ptr {slot}", types::name(in_memory(ty))))
        };
        self.unpacked(loaded, ty)
    }

    /// A value as it was in memory, as a `ty`.
    fn unpacked(&mut self, loaded: String, ty: Type) -> String {
        match ty.dtype {
            DType::Bool => self.instruction(format!(
                "icmp ne {} {loaded}, zeroinitializer",
                types::name(in_memory(ty))
            )),
            _ => loaded,
        }
    }

    fn read(
        &mut self,
        (kind, pointer): &Pointer,
        index: Value,
        mask: Option<Value>,
        ty: Type,
    ) -> String {
        let (name, alignment) = (types::name(ty), self.alignment(ty).to_string());
        let gathers = self.type_of(index).lanes > 1;
        if mask.is_none() && !gathers {
            return self.instruction(format!("load {name}, {kind} {pointer}, align {alignment}"));
        }
        let Masked { suffix, data_type, pointer_type, mask_type, mask } =
            self.masked(index, mask, ty);
        if !gathers && self.lacks_masks(ty) {
            return self.load_lanes(pointer, &mask, ty);
        }
        let loaded = self.call(
            &data_type,
            &format!("masked.{}.{suffix}", if gathers { "gather" } else { "load" }),
            &[
                (&pointer_type, pointer),
                ("i32", &alignment),
                (&mask_type, &mask),
                (&data_type, "zeroinitializer"),
            ],
        );

        if ty.lanes == 1 {
            self.instruction(format!("bitcast {data_type} {loaded} to {name}"))
        } else {
            loaded
        }
    }

    pub fn store(&mut self, access: &Access, value: Value, streams: bool) {
        if let Some((mask, access)) = self.guard(access) {
            self.branch(mask, false, &[], |this, arm| {
                if arm == 0 {
                    this.store(&access, value, streams);
                }
                Vec::new()
            });
            return;
        }
        let ty = in_memory(self.type_of(value));
        let (name, (kind, pointer)) = (types::name(ty), self.address(access, ty.dtype));
        let mut data = self.spelling(value).to_string();
        if ty != self.type_of(value) {
            data = self.instruction(format!("zext {} to {name}", self.typed(value)));
        }
        let scatters = self.type_of(access.index).lanes > 1;
        let alignment = if streams { ty.bytes().min(64) } else { self.alignment(ty) }.to_string();
        if access.mask.is_none() && !scatters {
            let hint = if streams { ", !nontemporal !0" } else { "" };
            return self
                .line(format!("store {name} {data}, {kind} {pointer}, align {alignment}{hint}"));
        }
        let Masked { suffix, data_type, pointer_type, mask_type, mask } =
            self.masked(access.index, access.mask, ty);
        if !scatters && self.lacks_masks(ty) {
            return self.store_lanes(&pointer, &data, &mask, ty);
        }
        if ty.lanes == 1 {
            data = self.instruction(format!("bitcast {name} {data} to {data_type}"));
        }
        self.perform(
            &format!("masked.{}.{suffix}", if scatters { "scatter" } else { "store" }),
            &[
                (&data_type, &data),
                (&pointer_type, &pointer),
                ("i32", &alignment),
                (&mask_type, &mask),
            ],
        );
    }

    pub fn prefetch(&mut self, access: &Access, dtype: DType) {
        let (_, pointer) = self.address(access, dtype);
        // For reading, into the second-level cache, as data.
        self.perform("prefetch.p0", &[("ptr", &pointer), ("i32", "0"), ("i32", "2"), ("i32", "1")]);
    }
}
