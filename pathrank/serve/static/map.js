// The map: roads from our own tiles, and whatever lines and points a view lays over them.

import * as maplibre from "./vendor/maplibre-gl/maplibre-gl.mjs";
import { INK, el, failure, plural, styled } from "./common.js";
import { change } from "./state.js";

const PAPER = "#eeece6";
const ROUND = { "line-cap": "round", "line-join": "round" };
const collection = (features) => ({ type: "FeatureCollection", features });
const COMPASS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"];
const REACH_PX = 6;
const tiles = (slot) => [`${new URL("tiles/", location.href)}{z}/{x}/{y}.mvt?slot=${slot}`];

/** Pixels for each size of road, from a track (0) to a motorway (5), scaled with the zoom. */
function roadWidth(factor, extra = 0) {
  const bySize = ["at", ["get", "size"], ["literal", [0.6, 1, 1.5, 1.9, 2.3, 2.8]]];
  const at = (scale) => ["+", extra, ["*", factor * scale, bySize]];
  return ["interpolate", ["exponential", 1.5], ["zoom"], 9, at(0.3), 13, at(1.7), 18, at(11)];
}

function layers() {
  const roads = { type: "line", source: "roads", "source-layer": "roads", layout: ROUND };
  const once = ["get", "is_first_direction"];
  const felt = ["ln", ["max", 0.01, ["coalesce", ["get", "felt_ratio"], 1]]];
  const overlay = { type: "line", source: "lines", layout: { ...ROUND, "line-sort-key": ["get", "order"] } };
  const solid = ["!", ["get", "dashed"]];
  return [
    { id: "paper", type: "background", paint: { "background-color": PAPER } },
    { ...roads, id: "kerbs", filter: once, paint: {
      "line-color": ["step", ["get", "size"], "#cdc8ba", 2, "#bdb6a4", 4, "#c9b583"], "line-width": roadWidth(1, 1.4),
    } },
    { ...roads, id: "roads", filter: once, paint: {
      "line-color": ["step", ["get", "size"], "#ffffff", 4, "#fdf3d8"], "line-width": roadWidth(1),
    } },
    // Each direction is drawn to its right, and faintly where few trips back the verdict. With none, it is not favoured.
    { ...roads, id: "preference", layout: { ...ROUND, visibility: "none" }, paint: {
      "line-color": ["interpolate", ["linear"], felt, -0.6, "#0b8a6f", -0.25, "#8fd3bf", 0, "#ffffff", 0.25, "#f6c48f", 0.6, "#d9600f"],
      "line-opacity": ["interpolate", ["linear"], ["get", "trip_count"], 0, ["case", ["<", felt, 0], 0, 0.4], 8, 1],
      "line-width": roadWidth(0.55, 0.3), "line-offset": roadWidth(0.27),
    } },
    { id: "traffic", type: "line", source: "traffic", paint: {
      "line-color": ["interpolate", ["linear"], ["get", "time_factor"], 0.9, "#2e9e5b", 1.1, "#f2b632", 1.6, "#e8641b", 2.5, "#8f1010"],
      "line-width": ["case", ["get", "is_jammed"], 5, 2.5], "line-offset": 3,
    } },
    { id: "closures", type: "line", source: "closures", paint: { "line-color": "#d11a1a", "line-width": 6 } },
    { id: "closure-stripes", type: "line", source: "closures", paint: { "line-color": "#ffffff", "line-width": 3.5, "line-dasharray": [1.2, 1.2] } },
    { ...overlay, id: "halos", filter: ["all", solid, [">", ["get", "width"], 3]], paint: {
      "line-color": "#ffffff", "line-width": ["+", 3, ["get", "width"]],
    } },
    { ...overlay, id: "lines", filter: solid, paint: { "line-color": ["get", "colour"], "line-width": ["get", "width"] } },
    { ...overlay, id: "dashes", filter: ["get", "dashed"], paint: {
      "line-color": ["get", "colour"], "line-width": ["get", "width"], "line-dasharray": [1, 2],
    } },
    // With no glyph server in the style, MapLibre draws names in the browser's own fonts.
    { ...roads, id: "names", type: "symbol", minzoom: 14, filter: ["all", once, ["has", "name"]],
      layout: { "symbol-placement": "line", "text-field": ["get", "name"], "text-font": ["sans-serif"], "text-size": 11 },
      paint: { "text-color": "#625d50", "text-halo-color": "#ffffff", "text-halo-width": 1.5 } },
    { id: "vehicles", type: "circle", source: "vehicles", paint: {
      "circle-radius": 5, "circle-color": ["case", ["get", "needs_a_look"], "#d11a1a", INK], "circle-stroke-color": "#ffffff", "circle-stroke-width": 1.5,
    } },
    { id: "fixes", type: "circle", source: "fixes", paint: {
      "circle-radius": 3.5, "circle-color": "#ffc531", "circle-stroke-color": INK, "circle-stroke-width": 1.2,
    } },
  ];
}

export class RoadMap {
  #markers = { from: newMarker("from", "A"), to: newMarker("to", "B") };
  #bounds;
  #ready;
  #roads = { slot: 1 }; // what the tiles were loaded for
  #failedTiles = [];
  #isPinned = false;
  #isOverview = false;
  /** True from a change of view, or a link that lacks its sender's camera, until the content has been revealed. */
  isAdrift = false;
  /** Called with a line's key, or with the place where no line was hit. */
  onClick = () => {};

  constructor(bounds, camera, onFailure) {
    const empty = { type: "geojson", data: collection([]) };
    const sources = { roads: { type: "vector", tiles: tiles(1), maxzoom: 15 }, lines: empty, fixes: empty, closures: empty, traffic: empty, vehicles: empty };
    const map = (this.map = new maplibre.Map({
      container: "map", style: { version: 8, sources, layers: layers() },
      maxZoom: 19, attributionControl: false, dragRotate: false, touchPitch: false, doubleClickZoom: false, fadeDuration: 0,
      locale: { "Map.Title": "Map. Arrow keys move it, and Enter places a point at its centre." },
    }));
    map.touchZoomRotate.disableRotation();
    map.keyboard.disableRotation();
    map.addControl(new maplibre.NavigationControl({ showCompass: false }), "bottom-right");
    map.addControl(new maplibre.ScaleControl(), "bottom-left");
    this.#ready = map.once("style.load");
    this.#bounds = bounds;

    const container = map.getContainer();
    map.on("render", () => delete container.dataset.drawn);
    map.on("idle", () => (container.dataset.drawn = ""));
    map.on("moveend", () => {
      const { lng, lat } = map.getCenter();
      const camera = [map.getZoom().toFixed(2), lng.toFixed(5), lat.toFixed(5), container.clientWidth, container.clientHeight];
      change({ map: camera.join("/") }, { quiet: true });
    });
    map.on("error", ({ error, tile }) => {
      if (!tile) return console.error(error);
      this.#failedTiles.push(tile.tileID.canonical);
      onFailure(failure(error.status ?? 0, error.status === 503 ? "The server is busy, or cannot reach its database." : undefined));
    });
    map.on("click", ({ point, lngLat, originalEvent }) => {
      if (originalEvent.target === map.getCanvas()) this.onClick(this.#nearest(point, "dashes", "lines")?.key, asText(lngLat));
    });
    map.getCanvas().addEventListener("keydown", ({ key }) => key === "Enter" && this.onClick(undefined, asText(map.getCenter())));
    map.on("mousemove", ({ point, originalEvent }) => this.#hover(point, originalEvent));
    for (const event of ["mouseout", "movestart"]) map.on(event, () => (document.getElementById("tip").hidden = true));
    this.follow(camera);
  }

  /** Show all that a link's sender saw, given as ZOOM/LON/LAT/WIDTH/HEIGHT, and stay there until `unpin`. */
  follow(camera = "") {
    const [zoom, lon, lat, width, height] = camera.split("/").map(Number);
    const { clientWidth, clientHeight } = this.map.getContainer();
    const isKnown = Number.isFinite(zoom + lon) && Math.abs(lat) < 90;
    this.#isPinned = isKnown && width > 0 && height > 0;
    this.isAdrift = !this.#isPinned;
    this.#isOverview = !isKnown;
    const shrink = this.#isPinned ? Math.min(1, clientWidth / width, clientHeight / height) : 1;
    if (isKnown) this.map.jumpTo({ zoom: zoom + Math.log2(shrink), center: [lon, lat] });
    else this.map.fitBounds(this.#bounds, { padding: 24, animate: false });
  }

  unpin() {
    this.#isPinned = false;
  }

  clear() {
    this.draw([]);
    for (const marker of Object.values(this.#markers)) marker.remove();
  }

  /** Each line has a geometry, a key, a colour and a width, and may be dashed. Later ones lie on top. */
  async draw(lines, fixes = null) {
    await this.#ready;
    const features = lines.map(({ geometry, dashed = false, ...style }, order) => (
      { type: "Feature", geometry, properties: { ...style, dashed, order } }
    ));
    this.map.getSource("lines").setData(collection(features));
    this.map.getSource("fixes").setData(fixes ?? collection([]));
  }

  async showClosures(features, timeZone) {
    await this.#ready;
    const clock = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone });
    this.map.getSource("closures").setData(collection(features.map(({ properties: { name, road_id, ends_at, note, speed_factor }, ...feature }) => ({
      ...feature, properties: { title: `${name ?? `Road ${road_id}`} is ${speed_factor ? "slowed" : "closed"}${ends_at ? ` until ${clock(ends_at)}` : ""}`, note: note ?? "" },
    }))));
  }

  async showLive(roads, journeys) {
    await this.#ready;
    this.map.getSource("traffic").setData(collection(roads));
    this.map.getSource("vehicles").setData(collection(journeys.map(({ properties: { is_late, is_off_route }, geometry }) => ({
      type: "Feature", properties: { needs_a_look: is_late || is_off_route }, geometry: { type: "Point", coordinates: geometry.coordinates[0] },
    }))));
  }

  /** The tiles are loaded again when the time slot or their version has changed, or to `mend` those that failed. */
  async showRoads({ isShown, slot, version, mend }) {
    await this.#ready;
    this.map.setLayoutProperty("preference", "visibility", isShown ? "visible" : "none");
    const before = this.#roads;
    this.#roads = { slot: isShown ? slot : before.slot, version };
    const isOutdated = this.#roads.slot !== before.slot || version !== (before.version ?? version);
    // setTiles alone leaves a failed tile waiting for ever.
    if ((mend || isOutdated) && this.#failedTiles.length) this.map.refreshTiles("roads", this.#failedTiles.splice(0));
    if (isOutdated) this.map.getSource("roads").setTiles(tiles(this.#roads.slot));
  }

  /** Put the marker "from" or "to" at [lon, lat], or take it away. Dragging it changes the state. */
  mark(end, place, { draggable = true, isWrong = false, heading = NaN } = {}) {
    const marker = this.#markers[end];
    if (!place) return marker.remove();
    const { classList } = styled(marker.setLngLat(place).setDraggable(draggable).getElement(), { heading: `${heading}deg` });
    classList.toggle("wrong", isWrong);
    classList.toggle("headed", !Number.isNaN(heading));
    // Adding it again would end a drag that has begun.
    if (!marker.getElement().isConnected) marker.addTo(this.map);
  }

  /** Bring points into view. Unless told to zoom in, it leaves the map alone if they are in view already. */
  reveal(points, { zoomIn = false } = {}) {
    zoomIn ||= this.#isOverview && points.length > 1; // a link to routes that names no camera
    this.isAdrift = this.#isOverview = false;
    if (this.#isPinned || !points.length || (!zoomIn && points.every((point) => this.map.getBounds().contains(point)))) return;
    const bounds = points.reduce((box, point) => box.extend(point), new maplibre.LngLatBounds());
    const { clientWidth, clientHeight } = this.map.getContainer();
    const maxZoom = zoomIn ? 16.5 : this.map.getZoom();
    const side = Math.min(70, clientWidth / 7, clientHeight / 8);
    const top = Math.min(clientHeight / 2, Math.max(side, document.getElementById("layers-form").offsetHeight + 30));
    this.map.fitBounds(bounds, { padding: { top, right: side, bottom: side, left: side }, maxZoom, duration: 400 });
  }

  /** The properties of the line that is drawn nearest to a pixel, with its bearing there. Of equals, the top one. */
  #nearest(pixel, ...layers) {
    if (!this.map.getLayer("lines")) return undefined;
    const box = [[pixel.x - REACH_PX, pixel.y - REACH_PX], [pixel.x + REACH_PX, pixel.y + REACH_PX]];
    let best;
    for (const { geometry, properties, layer } of this.map.queryRenderedFeatures(box, { layers })) {
      for (const line of geometry.type === "LineString" ? [geometry.coordinates] : geometry.coordinates) {
        const corners = line.map((point) => this.map.project(point));
        for (const [step, end] of corners.slice(1).entries()) {
          const { gap, bearing } = fromSegment(pixel, corners[step], end, layer.paint["line-offset"] ?? 0);
          if (gap < (best?.gap ?? Infinity) - 0.05) best = { ...properties, gap, bearing };
        }
      }
    }
    return best;
  }

  #hover(pixel, { clientX, clientY }) {
    this.map.getCanvas().style.cursor = this.#nearest(pixel, "dashes", "lines")?.key ? "pointer" : "";
    const [closure, road] = ["closures", "preference"].map((layer) => this.#nearest(pixel, layer));
    const tip = document.getElementById("tip");
    tip.hidden = !closure && !road?.felt_ratio;
    if (tip.hidden) return;
    const [title, text] = closure ? [closure.title, closure.note] : [
      `${road.name ?? `Road ${road.road_id}`}, going ${COMPASS[Math.round(road.bearing / 45) % 8]}`,
      `A minute here feels like ${road.felt_ratio.toFixed(2)} · ${plural(road.trip_count, "trip")}`,
    ];
    tip.replaceChildren(el("b", title), text);
    const [left, top] = [Math.min(clientX + 14, innerWidth - 270), Math.min(clientY + 14, innerHeight - tip.offsetHeight)];
    Object.assign(tip.style, { left: `${left}px`, top: `${top}px` });
  }
}

/** How many pixels a point lies from a segment that is drawn `offset` to its right, and the segment's bearing. */
function fromSegment(point, start, end, offset) {
  const [length, forward, from] = [start.dist(end), end.sub(start).unit(), point.sub(start)];
  const along = from.x * forward.x + from.y * forward.y;
  const right = from.y * forward.x - from.x * forward.y;
  return {
    gap: Math.hypot(Math.max(0, -along, along - length), right - offset),
    bearing: (Math.atan2(forward.x, -forward.y) * 180 / Math.PI + 360) % 360,
  };
}

function newMarker(end, letter) {
  const marker = new maplibre.Marker({ element: el(`div.end.${end}`, letter) });
  marker.on("dragend", () => change({ [end]: asText(marker.getLngLat()), route: "" }));
  return marker;
}

function asText(lngLat) {
  return lngLat.wrap().toArray().map((degrees) => degrees.toFixed(6)).join(",");
}
