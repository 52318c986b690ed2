//! What `token` prints.

use jiff::Timestamp;
use landfall_server::Token;
use serde_json::json;

use super::palette::Palette;
use super::text::sanitize;
use super::{Output, grid};

impl Output {
    /// Bypasses `record`, so that the secret never reaches the `--report` file.
    pub(crate) fn new_token(&mut self, secret: &str) {
        self.result(&if self.is_json { format!("{}\n", json!({"token": secret})) } else { format!("{secret}\n") });
    }

    pub(crate) fn tokens(&mut self, tokens: &[Token]) {
        tokens.iter().for_each(|token| self.record(token));
        let when = |time: Timestamp| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string();
        let cells = |token: &Token| {
            let (role, end) =
                (if token.admin { "admin" } else { "user" }, token.expires_at.map_or("never".to_owned(), when));
            vec![sanitize(&token.user), sanitize(&token.id), role.to_owned(), when(token.created_at), end]
        };
        if !self.is_json {
            self.result(
                &grid::lines(
                    &["USER", "ID", "ROLE", "CREATED", "EXPIRES"],
                    tokens.iter().map(cells),
                    Palette::of_stdout(),
                )
                .concat(),
            );
        }
    }
}
