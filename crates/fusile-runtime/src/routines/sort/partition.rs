//! Sorts what is too long for a core's cache, in two trips through memory.
//!
//! First each chunk is dealt into [buckets](super::model), within its own stretch of scratch memory.
//! That needs no count of the whole beforehand, and its scattered writes stay in cache. Then each
//! bucket collects its pieces from all the chunks into its final place, and is [sorted](super::workspace)
//! there. The few buckets that are too large for that go round again.

use super::codec::Codec;
use super::few;
use super::model::{MOST_BUCKETS, Model};
use super::workspace::{Workspace, capacity, convert};
use crate::lock;
use crate::routines::team::{self, PIECE};
use crate::routines::word::Word;
use fusile_loops::vector::prefetch;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The most elements in a chunk. Longer ones give longer pieces, but their writes miss the cache.
const CHUNK: usize = 64 << 10;

/// Far enough below a power of two that few buckets need the next size of network.
const BUCKET: usize = 6000;

/// Each round narrows the range of a bucket's keys a thousandfold, unless the data was made to
/// mislead the sample. After this many, comparisons finish the job.
const MOST_ROUNDS: usize = 8;

/// One sequence to sort.
pub struct Job<'a, W> {
    /// Its elements, unless they are in `sorted` already.
    pub source: Option<&'a [W]>,
    pub sorted: &'a mut [W],
    /// Of the same length.
    pub scratch: &'a mut [W],
}

/// Does `jobs` on as many threads as there are workspaces.
pub fn sort<W: Word>(jobs: Vec<Job<W>>, workspaces: &mut [Workspace], codec: Codec<W>) {
    Round { codec, number: 0 }.sort_all(jobs, workspaces);
}

#[derive(Clone, Copy)]
struct Round<W> {
    codec: Codec<W>,
    number: usize,
}

impl<W: Word> Round<W> {
    /// Jobs that are small beside a thread's share take one thread each, and the others all in turn.
    fn sort_all(self, jobs: Vec<Job<W>>, workspaces: &mut [Workspace]) {
        let share = jobs.iter().map(|job| job.sorted.len()).sum::<usize>() / workspaces.len();
        let (small, large): (Vec<_>, _) =
            jobs.into_iter().partition(|job| 2 * job.sorted.len() <= share);
        large.into_iter().for_each(|job| self.sort(job, workspaces));
        team::share_with(workspaces, small.into_iter(), |workspace, job| {
            self.sort(job, std::slice::from_mut(workspace));
        });
    }

    fn sort(self, Job { source, sorted, scratch }: Job<W>, workspaces: &mut [Workspace]) {
        let codec = self.codec;
        let threads = workspaces.len();
        if self.finish_if_monotonic(source, sorted, threads)
            || few::sort(source, sorted, codec, threads)
        {
            return;
        }
        if self.number == MOST_ROUNDS {
            return sorted.sort_unstable_by_key(|&element| codec.encode(element));
        }
        let elements = source.unwrap_or(sorted);
        let buckets = elements.len().div_ceil(BUCKET).clamp(8, MOST_BUCKETS);
        let model = Model::fit(elements.len(), buckets, |at| codec.encode(elements[at]));

        let chunk = elements.len().div_ceil(2 * workspaces.len()).clamp(CHUNK / 8, CHUNK);
        let mut ends = vec![Vec::new(); elements.len().div_ceil(chunk)];
        let chunks = elements.chunks(chunk).zip(scratch.chunks_mut(chunk)).zip(&mut ends);
        team::share_with(workspaces, chunks, |workspace, ((from, to), ends)| {
            let labels = bytemuck::cast_slice_mut(workspace.bytes);
            *ends = deal(from, to, labels, &model, codec)[..buckets].to_vec();
        });

        let mut bucket_ends = vec![0; buckets];
        for ends in &ends {
            bucket_ends.iter_mut().zip(ends).for_each(|(total, &end)| *total += end as usize);
        }
        let start = |bucket: usize| bucket.checked_sub(1).map_or(0, |last| bucket_ends[last]);
        let lengths = || (0..buckets).map(|bucket| bucket_ends[bucket] - start(bucket));
        let dealt = Dealt { chunks: scratch.chunks(chunk).zip(&ends).collect() };
        let unfinished = Mutex::new(vec![false; buckets]);
        let places = team::cut(sorted, lengths()).enumerate();
        team::share_with(workspaces, places, |workspace, (bucket, place)| {
            dealt.collect(bucket, place);
            if place.len() <= capacity::<W>() {
                workspace.sort(place, codec);
            } else if !codec.is_sorted(place) {
                lock(&unfinished)[bucket] = true;
            }
        });

        let unfinished = lock(&unfinished);
        let places = team::cut(sorted, lengths()).zip(team::cut(scratch, lengths()));
        let jobs = places.zip(&*unfinished).filter(|(_, unfinished)| **unfinished);
        let jobs = jobs.map(|((sorted, scratch), _)| Job { source: None, sorted, scratch });
        Round { number: self.number + 1, ..self }.sort_all(jobs.collect(), workspaces);
    }

    /// Sorts elements that are in order or in the opposite order, and says whether they were.
    fn finish_if_monotonic(self, source: Option<&[W]>, sorted: &mut [W], threads: usize) -> bool {
        let elements = source.unwrap_or(sorted);
        let (codec, len) = (self.codec, elements.len());
        let rises = codec.encode(elements[0]) <= codec.encode(elements[len - 1]);
        let holds = AtomicBool::new(true);
        let starts = (0..len).step_by(PIECE).take_while(|_| holds.load(Relaxed));
        team::share(threads, starts, |start| {
            let piece = &elements[start..len.min(start + PIECE + 1)];
            if !(if rises { codec.is_sorted(piece) } else { codec.is_reversed(piece) }) {
                holds.store(false, Relaxed);
            }
        });
        if !holds.into_inner() {
            return false;
        }
        match source {
            Some(source) if rises => team::copy(threads, source, sorted),
            Some(source) => {
                let pieces = sorted.chunks_mut(PIECE).zip(source.rchunks(PIECE));
                team::share(threads, pieces, |(to, from)| {
                    to.copy_from_slice(from);
                    to.reverse();
                });
            }
            None if rises => {}
            None => sorted.reverse(),
        }
        true
    }
}

/// Moves `from` into `to` in the order of their buckets, and returns where each bucket ends.
fn deal<W: Word>(
    from: &[W],
    to: &mut [W],
    labels: &mut [u16],
    model: &Model<W>,
    codec: Codec<W>,
) -> [u32; MOST_BUCKETS] {
    const BLOCK: usize = 256;
    let (mut next, mut positions) = ([0; MOST_BUCKETS], [0; BLOCK]);
    let scale = model.scale;
    let blocks = from.chunks(BLOCK).zip(labels.chunks_mut(BLOCK)).zip(to.chunks(BLOCK));
    for ((block, labels), destination) in blocks {
        prefetch(destination);
        convert(block, &mut positions, move |element| scale.position(codec.encode(element)));
        let labels = &mut labels[..block.len()];
        model.label(&positions, labels);
        for &label in &*labels {
            next[usize::from(label) % MOST_BUCKETS] += 1;
        }
    }
    let mut total = 0;
    for count in &mut next {
        total += std::mem::replace(count, total);
    }
    scatter(from, labels, &mut next, to);
    next
}

/// Moves each element to the `next` place for its label.
#[inline(never)]
fn scatter<W: Word>(from: &[W], labels: &[u16], next: &mut [u32; MOST_BUCKETS], to: &mut [W]) {
    let mut claim = |label: u16| {
        let next = &mut next[usize::from(label) % MOST_BUCKETS];
        std::mem::replace(next, *next + 1) as usize
    };
    // Claiming several places before storing keeps the counters' loads from waiting on the stores.
    let (groups, rest) = from.as_chunks::<4>();
    for (&[a, b, c, d], labels) in groups.iter().zip(labels.as_chunks::<4>().0) {
        let places = [claim(labels[0]), claim(labels[1]), claim(labels[2]), claim(labels[3])];
        (to[places[0]], to[places[1]], to[places[2]], to[places[3]]) = (a, b, c, d);
    }
    for (&element, &label) in rest.iter().zip(&labels[4 * groups.len()..]) {
        to[claim(label)] = element;
    }
}

/// Each chunk's elements, and where its buckets end.
struct Dealt<'a, W> {
    chunks: Vec<(&'a [W], &'a Vec<u32>)>,
}

impl<W: Word> Dealt<'_, W> {
    fn piece(&self, chunk: usize, bucket: usize) -> Option<&[W]> {
        let (elements, ends) = self.chunks.get(chunk)?;
        let start = bucket.checked_sub(1).map_or(0, |last| ends[last]);
        Some(&elements[start as usize..ends[bucket] as usize])
    }

    fn collect(&self, bucket: usize, mut place: &mut [W]) {
        /// How many pieces are on their way from memory.
        const AHEAD: usize = 8;
        let mut chunk = 0;
        while !place.is_empty() {
            if let Some(later) = self.piece(chunk + AHEAD, bucket) {
                prefetch(&later[..later.len().min(512 / size_of::<W>())]);
            }
            let piece = self.piece(chunk, bucket).expect("the pieces fill the place");
            place.split_off_mut(..piece.len()).expect("it has room").copy_from_slice(piece);
            chunk += 1;
        }
    }
}
