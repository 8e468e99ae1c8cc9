// Light or dark: the system's choice, until the user makes their own.

const KEY = "harelane-theme";
const root = document.documentElement;

export function restoreTheme() {
  root.style.colorScheme = localStorage.getItem(KEY) ?? "";
}

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, next);
  restoreTheme();
}
