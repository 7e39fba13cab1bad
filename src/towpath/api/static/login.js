const form = document.querySelector("form");
const status = document.querySelector("[role=status]");
const code = location.hash.slice(1);

if (code) {
  history.replaceState(null, "", location.pathname);
  document.querySelector("#who").remove();
  document.querySelector("#what").textContent = "Choose a password of 12 characters or more";
  Object.assign(form.elements.password, { autocomplete: "new-password", minLength: 12 });
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = JSON.stringify({ ...Object.fromEntries(new FormData(form)), ...(code && { code }) });
  const response = await fetch("/api/v1/login", { method: "POST", body });
  const answer = await response.json();
  form.hidden = response.ok;
  status.textContent = response.ok ? `You are logged in as ${answer.name}, with the role ${answer.role}.` : answer.detail;
});
