// Light or dark: the system's choice, until the user makes one.

const KEY = "sqlward.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  return (localStorage.getItem(KEY) ?? (system.matches ? "dark" : "light")) === "dark";
}

export function toggleTheme() {
  localStorage.setItem(KEY, isDark() ? "light" : "dark");
  apply();
}

function apply() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}

system.addEventListener("change", apply);
apply();
