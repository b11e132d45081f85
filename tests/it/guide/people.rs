use chatmcp::{Client, Directory, User, serde_json::json};

/// `people` is a client with the endpoint `https://people.googleapis.com/mcp/v1`.
pub fn build_directory(chat: &Client, people: Client) -> Directory {
    chat.directory().user_source(move |name| {
        let search = people.call_tool("search_directory_people", json!({"query": name}));
        async move {
            let response = search.await?;
            let mut users = Vec::new();
            for person in response["results"].as_array().into_iter().flatten() {
                let name = person["name"].as_str().unwrap_or_default();
                let email = person["email"].as_str().unwrap_or_default();
                users.push(User::new().display_name(name).email(email));
            }
            Ok(users)
        }
    })
}
