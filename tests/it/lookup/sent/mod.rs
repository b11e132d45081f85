//! `find_sent_message` and `ensure_message_sent`.

mod ensure;
mod find;
mod simulation;

use crate::support::Fixture;

/// Dana's credentials name her, and bodies are rewritten as Google is reported to.
fn build_fixture() -> Fixture {
    let fixture = Fixture::with_messages(0);
    fixture.fake.set_reported_form(true);
    let credentials = fixture.fake.credentials(&fixture.dana).set_user_email(&fixture.dana.email);
    Fixture { chat: fixture.chat.with_credentials(credentials), ..fixture }
}
