//! YAML is read as kubectl reads it.

use crate::harness::parity::{read_by_kubectl, rendered};
use crate::harness::process::{self, landfall};

#[test]
fn odd_yaml_is_read_as_kubectl_reads_it_and_rendered_so_that_it_still_is() {
    let scalars = "0440, 0o17, 0X1f, -0b11, 089, 1e3, 1E-2, 1_0, 1__0.5, -0, +5, +.5, ._5, 3., 1e999, 1:30, 2001-01-01, 0x, y, Yes, yEs, \
                   nULL, ~, -, --, =, 1.10, 9223372036854775807, !!str 5, !!float 5, !!binary aGk=, \"\\x41\\N\\u00e9\", 'it''s'";
    let text = format!(
        "apiVersion: v1\nkind: Odd\nmetadata: {{name: a}}\nscalars: [{}]\nbase: &b {{a: 1, b: 1}}\nmerged: {{a: 2, <<: *b, b: 2}}\n\
         keys: {{true: 1, 10: 2, 1.5: 3, a: 1, a: 1}}\nlabels: {{a: 1, a: 2}}\nfolded: >\n  a\n  b\n\n   c\nkept: |+\n  a\n\nlast: |\n  no line feed",
        scalars.replace(" -,", " '-',")
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    std::fs::write(path, &text).unwrap();
    let expected = Some(read_by_kubectl(&[path]).unwrap());
    assert_eq!(rendered(path), expected);
    std::fs::write(path, process::run(landfall(&["render", "-f", "-"]), text).exits(0).stdout).unwrap();
    assert_eq!(rendered(path), expected);
    assert_eq!(read_by_kubectl(&[path]), expected);
}
