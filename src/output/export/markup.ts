/** Makes text safe inside an element or a quoted attribute, in XML and in HTML. */
export function escapeMarkup(text: string): string {
  // XML has no way to write these two characters.
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`).replace(/[\ufffe\uffff]/g, "\ufffd");
}
