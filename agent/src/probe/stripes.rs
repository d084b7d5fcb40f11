//! A file's stripe layout, from Lustre's `lustre.lov` attribute.

use std::os::fd::AsFd;

use stallbench_common::facts::Stripes;

const PLAIN_V1: u32 = 0x0bd1_0bd0;
const PLAIN_V3: u32 = 0x0bd3_0bd0;
const COMPOSITE: u32 = 0x0bd6_0bd0;
/// Stripe counts from here up are -1 and Lustre's other codes for "every server".
const EVERY_SERVER: u16 = 0xffe0;

pub fn of(file: impl AsFd) -> Option<Stripes> {
    let mut layout = vec![0; 64 << 10];
    let len = rustix::fs::fgetxattr(file, "lustre.lov", &mut layout[..]).ok()?;
    parse(&layout[..len])
}

fn field<const N: usize>(layout: &[u8], at: usize) -> Option<[u8; N]> {
    layout.get(at..)?.first_chunk().copied()
}

/// `struct lov_comp_md_v1`: a 32-byte head, then 48-byte entries that point at plain layouts.
fn parse(layout: &[u8]) -> Option<Stripes> {
    if u32::from_le_bytes(field(layout, 0)?) != COMPOSITE {
        return parse_plain(layout);
    }
    let component = |entry: u16| {
        let offset = u32::from_le_bytes(field(layout, 32 + 48 * usize::from(entry) + 24)?);
        parse_plain(layout.get(offset as usize..)?)
    };
    (0..u16::from_le_bytes(field(layout, 14)?))
        .filter_map(component)
        .max_by_key(|part| part.count as u32)
}

/// `struct lov_user_md`.
fn parse_plain(layout: &[u8]) -> Option<Stripes> {
    let count = u16::from_le_bytes(field(layout, 28)?);
    matches!(u32::from_le_bytes(field(layout, 0)?), PLAIN_V1 | PLAIN_V3).then_some(Stripes {
        count: if count >= EVERY_SERVER { -1 } else { count.into() },
        size: u32::from_le_bytes(field(layout, 24)?).into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(count: u16) -> Vec<u8> {
        [
            &PLAIN_V1.to_le_bytes()[..],
            &[0; 20],
            &(1u32 << 20).to_le_bytes(),
            &count.to_le_bytes(),
            &[0; 2],
        ]
        .concat()
    }

    #[test]
    fn a_progressive_layout_counts_as_its_widest_part() {
        assert_eq!(parse(&plain(1)), Some(Stripes { count: 1, size: 1 << 20 }));
        let mut layout = vec![0; 32 + 2 * 48];
        layout[..4].copy_from_slice(&COMPOSITE.to_le_bytes());
        (layout[14], layout[32 + 24], layout[32 + 48 + 24]) = (2, 128, 160);
        layout.extend([plain(1), plain(0xffff)].concat());
        assert_eq!(parse(&layout).map(|stripes| stripes.count), Some(-1));
        assert_eq!(parse(&layout[..140]), None);
    }
}
