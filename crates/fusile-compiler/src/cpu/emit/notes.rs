//! Describes a scheduled nest for `explain`.

use crate::nest::{Expr, Method, Nest};

/// The notable choices in a CPU schedule.
pub fn schedule_notes(nest: &Nest, streams: bool, has_rider: bool) -> String {
    let vars = nest.loop_lists().into_iter().flatten();
    let widest = vars.filter_map(|var| nest.vector_lanes(var)).max();
    let mut notes = vec![widest.map_or("scalar".into(), |lanes| format!("{lanes} lanes"))];
    for id in nest.reachable(&nest.roots()) {
        let Expr::Tile(tile) = &nest[id] else { continue };
        notes.push(String::from(match tile.method {
            Method::Transpose => "transposed tile",
            Method::Product(_) => "blocked product",
            Method::Fourier(_) => unreachable!("it is for a GPU"),
            Method::Pack => "packed tile",
            Method::Scan if tile.vars.len() == 1 => "scan along the lanes",
            Method::Scan => "scan by rows",
            Method::Sweep => "reduction by rows",
            Method::Direct if nest.window(tile.vars[0]).is_some() => "band tile",
            Method::Direct => "row tile",
        }));
    }
    notes.extend(has_rider.then(|| "rows read once".into()));
    notes.extend(streams.then(|| "streaming stores".into()));
    notes.join(", ")
}
