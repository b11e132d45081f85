//! A synthetic workspace: 40,000 background messages over a year, and the means to add more.

use chatmcp::{
    ChatAttachmentMetadata, ChatMessage, ConversationId, MarkAsUnreadRequest, MessageText,
    ThreadId, User,
    jiff::{SignedDuration, Timestamp, tz::TimeZone},
    testing::FakeChat,
};
use fastrand::Rng;

const MESSAGE_COUNT: usize = 40_000;
pub const HOUR: i64 = 60;
pub const DAY: i64 = 24 * HOUR;
const NAMES: [&str; 12] = [
    "Maya Chen",
    "Dana Levi",
    "Omar Haddad",
    "Priya Nair",
    "Tomasz Kowalski",
    "Wei Zhang",
    "Ana Souza",
    "Chidi Okafor",
    "Lena Fischer",
    "Dana Kim",
    "Jonas Berg",
    "Sara Rossi",
];
const SPACES: [&str; 10] = [
    "Platform",
    "Release",
    "Incidents",
    "Design",
    "Data",
    "Mobile",
    "Support",
    "Hiring",
    "Security",
    "General",
];
const SUBJECTS: &str = "the billing service|the search index|the Postgres upgrade|the staging cluster|\
    the Android build|the nightly export|the login page|the Redis cache|the payment retry|the audit log|\
    the onboarding flow|the vendor contract|the load test|the offsite agenda|the quarterly budget";
const SENTENCE_TEMPLATES: &str = "I looked at {} this morning and found nothing new.|Can someone review my change to {}?|\
    {} is slower than last week, and I am not sure why.|I will pick up {} after lunch.|\
    The ticket for {} has the details.|Does anyone know who last touched {}?|Thanks, that fixed {}.|\
    We should talk about {} at the next planning meeting.|I left two comments on the doc about {}.";

pub struct Workspace {
    pub fake: FakeChat,
    /// Midnight UTC at the start of today.
    today: Timestamp,
    rng: Rng,
    users: Vec<User>,
    /// By the space's name, or by the other user's.
    conversations: Vec<(&'static str, ConversationId, Vec<User>)>,
}

impl Workspace {
    /// Adds the background messages, of which the newest are two days old.
    pub fn build() -> Self {
        let fake = FakeChat::start();
        fake.set_reported_form(true);
        let build_email =
            |name: &str| format!("{}@example.com", name.to_lowercase().replace(' ', "."));
        let users = Vec::from(NAMES.map(|name| fake.person(name, &build_email(name))));
        let mut conversations =
            Vec::from(SPACES.map(|name| (name, fake.space(name, &users), users.clone())));
        for (name, user) in NAMES.into_iter().zip(&users).skip(1).take(5) {
            conversations.push((
                name,
                fake.direct_message(&users[0], user),
                vec![users[0].clone(), user.clone()],
            ));
        }
        let today = fake.now().to_zoned_datetime(TimeZone::UTC).start_of_day().unwrap().timestamp();
        let mut workspace = Self { fake, today, rng: Rng::with_seed(1), users, conversations };
        workspace.add_background_messages();
        workspace
    }

    pub fn get_user(&self, name: &str) -> &User {
        self.users.iter().find(|user| user.display_name == name).unwrap()
    }

    /// Leaves only the messages since yesterday unread for the first user.
    pub async fn mark_recent_as_unread(&self, conversation: &str) {
        let (_, id, _) =
            self.conversations.iter().find(|(name, ..)| *name == conversation).unwrap();
        let chat = self.fake.client(&self.users[0]);
        let yesterday = self.today - SignedDuration::from_mins(DAY);
        chat.mark_as_read(id).await.unwrap();
        chat.call(MarkAsUnreadRequest::for_conversation(id, yesterday)).await.unwrap();
    }

    /// Posts a thread. It starts `age_minutes` before `today`, with replies at 7-minute intervals.
    pub fn add_thread(
        &mut self,
        conversation: &str,
        age_minutes: i64,
        messages: &[(&str, &str)],
    ) -> Vec<ChatMessage> {
        let (_, id, _) =
            self.conversations.iter().find(|(name, ..)| *name == conversation).unwrap();
        let mut template = start_thread(id, &mut self.rng);
        let mention = MessageText::new().mention(self.users[0].email.as_str()).to_string();
        let mut posted = Vec::new();
        for (index, (sender, text)) in (0..).zip(messages) {
            template.create_time =
                Some(self.today - SignedDuration::from_mins(age_minutes - 7 * index));
            let mut message = template.clone().plaintext_body(text.replace("@Maya", &mention));
            if let Some(filename) = text.split(' ').find(|word| word.ends_with(".pdf")) {
                let file = ChatAttachmentMetadata::new().filename(filename);
                message.attachments.push(file.drive_file_id("1Fq7xK2mPz9RtB4vLw8Yc3NdH6sJ0aGeU"));
            }
            posted.push(self.fake.insert(id, self.get_user(sender), message));
        }
        posted
    }

    fn add_background_messages(&mut self) {
        let (subjects, sentence_templates) =
            (Vec::from_iter(SUBJECTS.split('|')), Vec::from_iter(SENTENCE_TEMPLATES.split('|')));
        let mut message_count = 0;
        while message_count < MESSAGE_COUNT {
            let (_, id, members) = self.rng.choice(&self.conversations).unwrap();
            let mut template = start_thread(id, &mut self.rng);
            let mut time = self.today - SignedDuration::from_mins(self.rng.i64(2 * DAY..365 * DAY));
            let subject = self.rng.choice(&subjects).unwrap();
            let thread_length = if members.len() == 2 { 1 } else { self.rng.usize(1..9) };
            for _ in 0..thread_length.min(MESSAGE_COUNT - message_count) {
                time += SignedDuration::from_micros(self.rng.i64(1..1_200_000_000));
                template.create_time = Some(time);
                let sentences =
                    Vec::from_iter((0..self.rng.usize(1..4)).map(|_| {
                        self.rng.choice(&sentence_templates).unwrap().replace("{}", subject)
                    }));
                self.fake.insert(
                    id,
                    self.rng.choice(members).unwrap(),
                    template.clone().plaintext_body(sentences.join(" ")),
                );
                message_count += 1;
            }
        }
    }
}

/// Returns a message with a new thread id, which is as long and as random as Chat's.
fn start_thread(conversation: &ConversationId, rng: &mut Rng) -> ChatMessage {
    let key = String::from_iter((0..11).map(|_| rng.alphanumeric()));
    ChatMessage::new()
        .thread_id(format!("{conversation}/threads/{key}").parse::<ThreadId>().unwrap())
}
