// Who is signed in, and what they have chosen. The token lasts as long as the browser tab.

function remember(name, value) {
  if (value === null) sessionStorage.removeItem(`sqlward.${name}`);
  else sessionStorage.setItem(`sqlward.${name}`, JSON.stringify(value));
}

function recall(name) {
  return JSON.parse(sessionStorage.getItem(`sqlward.${name}`));
}

export const session = {
  identity: null,
  viewer: null, // the identity, or the role that it views as
  tools: [],

  get token() {
    return recall("token");
  },
  set token(token) {
    remember("token", token);
  },

  get view() {
    return recall("view");
  },
  set view(view) {
    remember("view", view);
  },

  get database() {
    const { databases } = this.viewer;
    return databases.includes(recall("database")) ? recall("database") : databases[0];
  },
  set database(name) {
    remember("database", name);
  },

  /** The tool, if the caller has it on the chosen database. */
  tool(name) {
    const tool = this.tools.find((tool) => tool.name === name);
    const databases = tool?.input_schema.properties?.database?.enum;
    return !databases || databases.includes(this.database) ? tool : undefined;
  },

  begin(identity, viewer, tools) {
    Object.assign(this, { identity, viewer, tools });
  },

  end() {
    this.token = this.view = this.identity = this.viewer = null;
  },
};
