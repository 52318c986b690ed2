//! The tables of `list` and `history`.

use landfall_engine::{Outcome, Revision};

use super::palette::Palette;
use super::text::{sanitize, utc};
use super::{cause, grid};

const MAX_IMAGES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Release,
    Namespace,
    Cluster,
}

pub(super) fn table(revisions: &[Revision], scope: Scope, palette: Palette) -> String {
    let skipped = match scope {
        Scope::Cluster => 0,
        Scope::Namespace => 1,
        Scope::Release => 2,
    };
    let titles = ["NAMESPACE", "RELEASE", "REVISION", "VERDICT", "WHEN", "WHO", "CHANGE"];
    let cells = |revision: &Revision| {
        let [namespace, release, user, summary] =
            [&revision.namespace, &revision.release, &revision.user, &revision.summary].map(|text| sanitize(text));
        [namespace, release, revision.number.to_string(), verdict(revision, palette), when(revision), user, summary]
            [skipped..]
            .to_vec()
    };
    let mut lines = grid::lines(&titles[skipped..], revisions.iter().map(cells), palette).into_iter();
    let mut text = lines.next().unwrap_or_default();
    for (line, revision) in lines.zip(revisions) {
        text += &line;
        if scope == Scope::Release {
            text += &images_and_message(revision, palette);
            for cause in &revision.causes {
                text += &format!("    {}: {}\n", sanitize(&cause.object.to_string()), cause::with_code(cause));
                text.extend(cause::log(cause, palette).last().map(|line| format!("{line}\n")));
            }
        }
        let restored = revision.rolled_back_to;
        text.extend(restored.map(|number| format!("    rolled back to {number}, which needed no change\n")));
    }
    text
}

/// The lines with its message, and with the images that its summary does not name.
fn images_and_message(revision: &Revision, palette: Palette) -> String {
    let is_named = |image: &&String| revision.summary.split(' ').any(|word| image.split('@').next() == Some(word));
    // A digest is cut to 12 digits.
    let short = |image: &String| {
        image[..image.floor_char_boundary(image.find('@').map_or(usize::MAX, |at| at + 20))].to_owned()
    };
    let mut images: Vec<String> = revision.images.iter().filter(|image| !is_named(image)).map(short).collect();
    if images.len() > MAX_IMAGES {
        let more = images.split_off(MAX_IMAGES - 1).len();
        images.push(format!("and {more} more"));
    }
    let lines = images
        .into_iter()
        .map(|image| ("image:", image))
        .chain(revision.message.clone().map(|text| ("message:", text)));
    lines.map(|(label, text)| format!("    {} {}\n", palette.faint(label), sanitize(&text))).collect()
}

/// The line above a release's status.
pub(super) fn heading(revision: &Revision, palette: Palette) -> String {
    let (release, user) = (palette.strong(&sanitize(&revision.release)), sanitize(&revision.user));
    format!(
        "release {release}, revision {}: {}, {} by {user}\n",
        revision.number,
        verdict(revision, palette),
        when(revision)
    )
}

fn verdict(revision: &Revision, palette: Palette) -> String {
    match revision.outcome {
        Some(Outcome::Succeeded) if revision.is_unjudged => palette.warning("not waited for"),
        Some(Outcome::Succeeded) => palette.good("succeeded"),
        Some(outcome @ (Outcome::Failed | Outcome::TimedOut)) => palette.bad(&outcome.to_string()),
        Some(outcome) => palette.warning(&outcome.to_string()),
        None => palette.warning("pending"),
    }
}

fn when(revision: &Revision) -> String {
    utc(jiff::Timestamp::try_from(revision.time).unwrap_or_default())
}
