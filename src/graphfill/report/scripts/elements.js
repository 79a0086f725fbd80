// Building the page. Users' text reaches it through text nodes and attribute values alone, never as markup.
const JOINT_IN_NAME = /(?<=\S{8}[_.])(?=\p{L})/u;

function byId(id) {
  return document.getElementById(id);
}

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function makeButton(className, onClick, ...children) {
  const button = make("button", className, ...children);
  button.type = "button";
  button.onclick = onClick;
  return button;
}

function makeShape(tag, attributes, ...children) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(shape, attributes);
  shape.append(...children);
  return shape;
}

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
}

// A long word in the name may wrap after a dot or an underscore.
function wrappable(name) {
  const fragment = document.createDocumentFragment();
  for (const piece of name.split(JOINT_IN_NAME)) fragment.append(piece, document.createElement("wbr"));
  return fragment;
}
