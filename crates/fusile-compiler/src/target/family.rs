//! The classes of GPU that Fusile writes code for.

use std::fmt;

/// A class of GPUs that kernels can be written for without having one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// Any Vulkan device that has `float64` and subgroups of 32.
    Spirv,
    /// Apple's GPUs.
    Msl,
    /// NVIDIA Ampere.
    Sm80,
    /// NVIDIA Hopper.
    Sm90,
    /// AMD MI100.
    Gfx908,
    /// AMD MI200.
    Gfx90a,
    /// AMD MI300.
    Gfx942,
}

impl Target {
    /// Every target.
    pub const ALL: &[Target] = {
        use Target::*;
        &[Spirv, Msl, Sm80, Sm90, Gfx908, Gfx90a, Gfx942]
    };

    /// Its name, such as `sm_80`.
    pub fn name(self) -> &'static str {
        match self {
            Target::Spirv => "spirv",
            Target::Msl => "msl",
            Target::Sm80 => "sm_80",
            Target::Sm90 => "sm_90",
            Target::Gfx908 => "gfx908",
            Target::Gfx90a => "gfx90a",
            Target::Gfx942 => "gfx942",
        }
    }

    /// Who makes it, if LLVM compiles for it.
    #[doc(hidden)]
    pub fn vendor(self) -> Option<Vendor> {
        match self {
            Target::Spirv | Target::Msl => None,
            Target::Sm80 | Target::Sm90 => Some(Vendor::Nvidia),
            Target::Gfx908 | Target::Gfx90a | Target::Gfx942 => Some(Vendor::Amd),
        }
    }
}

/// A maker of GPUs for which LLVM has a back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vendor {
    /// NVPTX.
    Nvidia,
    /// AMDGPU.
    Amd,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
