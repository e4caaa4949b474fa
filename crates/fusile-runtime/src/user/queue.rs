//! Queues a user's kernel on a GPU. The host waits only to learn whether an index was out of range,
//! and how long a [counted log](Merging::CountedLog) must be.

use super::UserOperand;
use super::call::{Call, Filling, failure_bytes};
use crate::gpu::Accelerator;
use crate::gpu::backend::{Resource, Slot};
use crate::testing::options;
use crate::{Error, profile};
use fusile_compiler::counted;
use fusile_compiler::user::{Lowered, Merging, Variant};
use fusile_ir::{DType, Reduction, Scalar, View};

impl Call<'_> {
    pub fn queue<K>(
        &mut self,
        code: &Resource,
        lowered: &Lowered<K>,
        variant: &Variant,
        operands: &[UserOperand],
    ) -> Result<(), Error> {
        let (venue, iterations) = (self.venue, self.footprint.iterations() as usize);
        self.blocks = self.threads(variant) as i64;
        for array in variant.merged_by(Merging::Log) {
            self.arrays[array].entries =
                iterations.saturating_mul(self.program.stores_to(array).count());
        }
        for array in variant.merged_by(Merging::CountedLog) {
            // SAFETY: each iteration writes its count.
            self.arrays[array].ends = Some(unsafe { venue.allocate(DType::Int64, iterations) }?);
            self.is_counting = true;
        }
        if self.is_counting {
            self.launch(code, lowered, variant, operands)?;
            variant.merged_by(Merging::CountedLog).try_for_each(|array| self.sum_counts(array))?;
            self.is_counting = false;
        }
        self.launch(code, lowered, variant, operands)
    }

    fn gpu(&self) -> &'static Accelerator {
        self.venue.gpu.expect("it is a GPU's launch")
    }

    fn threads(&self, variant: &Variant) -> usize {
        variant.threads(self.program, &self.given, &self.footprint, options().target().1)
    }

    fn launch<K>(
        &mut self,
        code: &Resource,
        lowered: &Lowered<K>,
        variant: &Variant,
        operands: &[UserOperand],
    ) -> Result<(), Error> {
        self.make_writable(operands, variant)?;
        let (gpu, bytes) = (self.gpu(), failure_bytes(&lowered.checks));
        let failures = variant.can_fail().then(|| gpu.scratch(bytes)).transpose()?;
        failures
            .iter()
            .try_for_each(|buffer| gpu.backend.write(&*buffer.resource, &vec![0; bytes]))?;
        let slots = lowered.arguments.iter().map(|&argument| match self.filling(argument) {
            Filling::Scalar(_, bits) => Slot::Scalar(bits),
            Filling::Buffer(storage, offset) => Slot::Buffer(&*storage.gpu().resource, offset),
            Filling::Failures => {
                Slot::Buffer(&*failures.as_ref().expect("it has checks").resource, 0)
            }
        });
        let groups = (self.blocks as u64).div_ceil(gpu.backend.gpu().threads as u64);
        profile::name(|| self.program.name.clone());
        // SAFETY: each index is proved or checked to be in range. A counted log has room for every
        // entry, since the iterations do just what they did in the trial.
        unsafe { gpu.launch(code, groups, &slots.collect::<Vec<_>>()) }?;
        failures.map_or(Ok(()), |failures| self.check(&lowered.checks, &failures.download()?))
    }

    /// Turns the iterations' counts into the ends of their entries.
    fn sum_counts(&mut self, array: usize) -> Result<(), Error> {
        let (venue, len, array) =
            (self.venue, self.footprint.iterations() as usize, &mut self.arrays[array]);
        let counts = array.ends.take().expect("they were counted");
        let ends = venue.vector(DType::Int64, len, &counts).scan(Reduction::Sum, 0);
        array.ends = Some(venue.fetch(&ends)?.0);
        let last = ends.view(&View::whole(&[len]).slice(0, len - 1, 1, 1)).dense()?;
        array.entries = Scalar::read(DType::Int64, last.memory.bytes()).parts()[0] as usize;
        Ok(())
    }

    /// How the iterations would be spread, and a line for each array that they share.
    pub fn describe_on_gpu(&self, variant: &Variant) -> [String; 2] {
        let merges = self.program.parameters.iter().enumerate().filter_map(|(array, parameter)| {
            let how = match variant.merging(array)? {
                Merging::Copies => "a copy for each thread",
                Merging::Log => "a sorted log",
                Merging::CountedLog => "a sorted log, which a trial run counts",
            };
            Some(format!("  merges    {} from {how}\n", parameter.name))
        });
        [counted(self.threads(variant), "thread"), merges.collect()]
    }
}
